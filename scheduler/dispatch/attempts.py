"""Every legal move of an attempt. Callers hold the lock of its batch."""

from datetime import datetime, timedelta
from enum import StrEnum, auto

from django.db.models import F, Sum

from scheduler.batches.models import Batch
from scheduler.dispatch.models import Attempt, AttemptState, LivePiece, Output, OutputKind
from scheduler.reasons import Reason
from scheduler.submitters import quota


class Move(StrEnum):
    REPORT = auto()
    ACCEPT = auto()
    FAIL = auto()
    INTERRUPT = auto()
    RETURN = auto()
    LOSE = auto()
    REVIVE = auto()
    CANCEL = auto()


TRANSITIONS: dict[tuple[str, Move], AttemptState] = {
    (AttemptState.RUNNING, Move.REPORT): AttemptState.REPORTED,
    (AttemptState.RUNNING, Move.FAIL): AttemptState.FAILED,
    (AttemptState.RUNNING, Move.INTERRUPT): AttemptState.INTERRUPTED,
    (AttemptState.RUNNING, Move.RETURN): AttemptState.RETURNED,
    (AttemptState.RUNNING, Move.LOSE): AttemptState.LOST,
    (AttemptState.RUNNING, Move.CANCEL): AttemptState.CANCELLED,
    (AttemptState.REPORTED, Move.ACCEPT): AttemptState.ACCEPTED,
    (AttemptState.LOST, Move.REVIVE): AttemptState.RUNNING,
}


def move(attempt: Attempt, how: Move, now: datetime, reason: Reason | None = None) -> None:
    """Move an attempt in memory."""
    attempt.state, attempt.reason = TRANSITIONS[attempt.state, how], reason
    attempt.ended_at = None if attempt.state == AttemptState.RUNNING else now


def extend_all(batch: Batch, by: timedelta, now: datetime) -> None:
    live = Attempt.objects.filter(state=AttemptState.RUNNING, job__batch=batch)
    live.filter(deadline__gt=now).update(deadline=F("deadline") + by)
    live.filter(deadline__lte=now).update(deadline=now + by)


def cancel_all(batch: Batch, now: datetime) -> None:
    """Cancel a batch's running attempts, and drop what they had begun to send."""
    live = Attempt.objects.filter(state=AttemptState.RUNNING, job__batch=batch)
    partial = Output.objects.filter(attempt__in=live, kind=OutputKind.OUTPUT)
    size = partial.aggregate(total=Sum("size", default=0))["total"]
    batch.output_bytes -= size
    quota.change(quota.lock(batch.submitter_id), stored=-size)
    partial.delete()
    LivePiece.objects.filter(attempt__in=live).delete()
    cancelled = TRANSITIONS[AttemptState.RUNNING, Move.CANCEL]
    live.update(state=cancelled, ended_at=now, has_live_log=False)
