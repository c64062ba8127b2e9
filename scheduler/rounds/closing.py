"""Closing an open batch: for good at its submitter's word, or until its script comes back."""

from contextlib import suppress
from datetime import datetime

from django.utils import timezone

from scheduler.batches import lifecycle
from scheduler.batches.lifecycle import BatchMove
from scheduler.batches.models import Batch, BatchState
from scheduler.datasets import using
from scheduler.errors import Conflict, NotFound
from scheduler.phrases import gettext as _
from scheduler.pipelines import closing as pipelines
from scheduler.reasons import because
from scheduler.submitters.models import Submitter


def require_rounds(batch: Batch) -> None:
    if not batch.in_rounds:
        text = _("This batch was not submitted as “open”, so it takes no more jobs.")
        raise Conflict("not_open", text)


def require_open(batch: Batch) -> None:
    """One that closed by itself still takes a round."""
    if batch.state == BatchState.CANCELLED:
        raise lifecycle.wrong_state(batch)
    if batch.closed and not batch.abandoned:
        text = _("The batch has been closed, so it takes no more jobs. Open a new one.")
        raise Conflict("closed", text)


def can_close(batch: Batch) -> bool:
    if batch.is_pipeline:
        return not (batch.has_ended or batch.pipeline.closing)
    return batch.is_open


def close(batch: Batch, *, actor: Submitter) -> None:
    """Take no more rounds, or items. The jobs go on, and the batch finishes with the last."""
    with lifecycle.changing(batch):
        if batch.is_pipeline:
            pipelines.close(batch, actor=actor)
            return
        require_rounds(batch)
        if batch.is_open or batch.abandoned:
            batch.closed, batch.abandoned = True, False
            lifecycle.record(batch, because("batch_closed"), actor=actor)


def keep_open(batch: Batch) -> None:
    """For a locked batch whose script has just added a round."""
    batch.attended_at = timezone.now()
    if not batch.abandoned:
        return
    using.require_present(batch)
    batch.closed = batch.abandoned = False
    if batch.state == BatchState.FINISHED:
        lifecycle.move_batch(batch, BatchMove.REOPEN, actor=batch.submitter)
    else:
        lifecycle.record(batch, because("batch_reopen"), actor=batch.submitter)
    batch.save()


def _absence(batch: Batch, now: datetime) -> float:
    return (now - (batch.attended_at or batch.created_at)).total_seconds()


def attend(batch: Batch, now: datetime) -> None:
    """Note that the script is there. That is written only now and then."""
    if batch.is_open and _absence(batch, now) > batch.close_after_seconds / 20:
        Batch.objects.filter(pk=batch.pk).update(attended_at=now)


def close_abandoned(now: datetime) -> None:
    live = Batch.objects.visible().filter(state__in=[BatchState.ACTIVE, BatchState.PAUSED])
    for batch in live.filter(in_rounds=True, closed=False):
        if _is_abandoned(batch, now):
            with suppress(NotFound):
                _abandon(batch, now)


def _is_abandoned(batch: Batch, now: datetime) -> bool:
    return batch.is_open and _absence(batch, now) > batch.close_after_seconds


def _abandon(batch: Batch, now: datetime) -> None:
    with lifecycle.changing(batch):
        if _is_abandoned(batch, now):
            batch.closed = batch.abandoned = True
            reason = because("batch_abandoned", absent_seconds=batch.close_after_seconds)
            lifecycle.record(batch, reason)
