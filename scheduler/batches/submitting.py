"""Submitting a batch, and previewing one. ``data`` has the keys of `spec.Submission`."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import msgspec
from django.db import IntegrityError, transaction
from django.utils import timezone

from scheduler.batches import deleting, filling, holds, lifecycle, waiting
from scheduler.batches.drafts import Draft
from scheduler.batches.models import Batch, Plan
from scheduler.batches.recipes import Bounds
from scheduler.batches.supply import missing_file
from scheduler.datasets import using
from scheduler.errors import Refusal
from scheduler.files import uploads
from scheduler.files.intake import Intake
from scheduler.pipelines import creating, placing
from scheduler.pipelines.drafting import outline
from scheduler.reasons import because, in_words
from scheduler.regulation import forecasting
from scheduler.site import background
from scheduler.submitters import quota
from scheduler.submitters.models import Submitter

STORING = timedelta(minutes=15)
"""When the sweep removes a batch whose request died while storing it."""


@dataclass
class Preview:
    jobs: int | None
    commands: list[dict[str, Any]]
    charged_bytes: int
    room_bytes: int
    missing: list[str]
    warnings: list[str]
    forecast: forecasting.Finish | None
    stages: list[dict[str, Any]]
    items_per_second: float | None


def preview(intake: Intake, data: Any) -> Preview:
    """What `submit` would do, or the refusal that it would give. Nothing is stored."""
    with Draft(intake, data) as draft:
        draft.check()
        jobs = draft.first_jobs()
    ledger, reserved = quota.current(intake.submitter.pk), intake.reserved()
    charged = draft.supply.new_bytes + draft.unpacked_bytes
    quota.require_room(ledger, charged, already_reserved=reserved)
    program = draft.definition.programs[0]
    batch = draft.new_batch()
    warning = waiting.Explainer().obstacle(batch)
    starts_now = not draft.step or draft.step.earlier.has_succeeded
    to_forecast = (draft.total or 0) if starts_now and not draft.graph else 0
    commands = [draft.recipe.command_of(job.params, program, job.files) for job in jobs]
    stages, rate = [], None
    if draft.graph:
        foreseen = placing.check(batch, draft.graph)
        stages, rate = outline(draft.graph, commands, foreseen.hosts), foreseen.rate
    return Preview(
        jobs=draft.total,
        commands=[{"name": job.name, "command": c} for job, c in zip(jobs, commands, strict=True)],
        charged_bytes=charged,
        room_bytes=ledger.room_bytes + reserved,
        missing=list(draft.supply.missing),
        warnings=draft.warnings() + ([in_words(warning)] if warning else []),
        forecast=forecasting.if_submitted(batch, to_forecast, timezone.now()),
        stages=stages,
        items_per_second=rate,
    )


def earlier(submitter: Submitter, idempotency_key: str) -> Batch | None:
    """The batch that a request with this key has made already."""
    batches = Batch.objects.owned_by(submitter).filter(idempotency_key=idempotency_key)
    return batches.first() if idempotency_key else None


def submit(
    intake: Intake,
    data: Any,
    *,
    idempotency_key: str = "",
    bounds: Bounds | None = None,
    into: Batch | None = None,
) -> Batch:
    """Store a batch for the intake's submitter, whole or not at all.

    With ``into``, an empty batch of theirs takes the jobs, and keeps its id.
    """
    if batch := earlier(intake.submitter, idempotency_key):
        return batch
    try:
        with Draft(intake, data, bounds) as draft:
            draft.check()
            for name in draft.supply.missing.values():
                raise missing_file(name)
            intake.reserve(draft.supply.new_bytes + draft.unpacked_bytes)
            return _store(draft, idempotency_key, into)
    except (IntegrityError, Refusal):
        # The same request, sent twice at once. The other took the key, the uploads or the room.
        if batch := earlier(intake.submitter, idempotency_key):
            return batch
        raise


def _store(draft: Draft, idempotency_key: str, into: Batch | None) -> Batch:
    """A big batch takes many short transactions, so it stays hidden until the last."""
    batch = draft.new_batch()
    if draft.graph:
        placing.check(batch, draft.graph)
    batch.idempotency_key, batch.purge_at = idempotency_key, timezone.now() + STORING
    with transaction.atomic():
        if batch.environment:
            batch.environment.save()
        batch.save()
        Plan.objects.create(batch=batch, stored_recipe=msgspec.to_builtins(draft.recipe))
        using.take(batch, draft.recipe.datasets)
    try:
        keep_alive, supply = partial(_postpone_purge, batch), draft.supply
        holds.take(batch, supply.sizes, supply.intake, keep_alive, lender_id=supply.lender_id)
        if not draft.recipe.archive:
            draft.listing.store(batch, keep_alive)
        with transaction.atomic():
            if draft.step:
                draft.step.attach(batch)
            using.require_present(batch)
            if draft.graph:
                creating.create(batch, draft.graph)
            revealed = _reveal(batch, into, prepare=draft.needs_preparing)
            for upload in supply.uploads:
                uploads.terminate(upload)
    except BaseException:
        # A database that dies as it commits gives an error, though the batch may be whole.
        if not Batch.objects.visible().filter(pk=batch.pk).exists():
            deleting.purge(batch)
        raise
    return revealed


def _postpone_purge(batch: Batch) -> None:
    now = timezone.now()
    if not Batch.objects.filter(pk=batch.pk, purge_at__gt=now).update(purge_at=now + STORING):
        raise lifecycle.gone()


def _reveal(batch: Batch, into: Batch | None, *, prepare: bool) -> Batch:
    _postpone_purge(batch)
    if into:
        batch = filling.fill(into, batch)
    batch.purge_at = None
    lifecycle.record(batch, because("batch_submitted"), actor=batch.submitter)
    if prepare:
        background.schedule("prepare", batch.pk)
    else:
        lifecycle.start(batch)
    batch.save()
    return batch
