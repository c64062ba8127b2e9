"""A script's batch is made empty, may be given a time to live, and is retired at the end."""

from contextlib import suppress
from datetime import datetime

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from scheduler.batches import deleting, drafts, holds, lifecycle
from scheduler.batches.models import Batch, Plan
from scheduler.batches.recipes import Recipe
from scheduler.batches.spec import Submission
from scheduler.errors import NotFound
from scheduler.reasons import because
from scheduler.remote.models import RemoteBatch, RetiredBatch
from scheduler.submitters import accounts, notices
from scheduler.submitters.models import Notice, Submitter


@transaction.atomic
def create(submitter: Submitter, app_name: str, name: str, expires_at: datetime | None) -> Batch:
    """An empty batch, which `submitting.submit` can fill once."""
    accounts.require_approved(submitter)
    app = drafts.open_app(submitter, app_name)
    batch = Batch.objects.create(
        submitter=submitter,
        app=app,
        version=app.version,
        name=Submission.read({"name": name})["name"] or app.name,
        reason=because("awaiting_jobs"),
    )
    Plan.objects.create(batch=batch, stored_recipe=msgspec.to_builtins(Recipe()))
    RemoteBatch.objects.create(batch=batch, awaits_jobs=True, expires_at=expires_at)
    return batch


@transaction.atomic
def set_expiry(batch: Batch, expires_at: datetime | None) -> None:
    lifecycle.lock(batch)
    RemoteBatch.objects.update_or_create(batch=batch, defaults={"expires_at": expires_at})


def retire(batch: Batch) -> None:
    """Delete a batch in any state, and keep its summary."""
    with transaction.atomic():
        lifecycle.lock(batch)
        _retire_locked(batch)
    holds.release(batch)


def _retire_locked(batch: Batch) -> None:
    kept = ("id", "submitter_id", "app_id", "name", "total", "succeeded", "created_at")
    summary = {name: getattr(batch, name) for name in kept}
    RetiredBatch.objects.create(**summary, finished_at=batch.finished_at or timezone.now())
    deleting.hide(batch)


def _expired(now: datetime) -> QuerySet[Batch]:
    return Batch.objects.visible().filter(remote__expires_at__lte=now, keep=False)


def retire_expired(now: datetime) -> None:
    for batch in _expired(now):
        with suppress(NotFound):
            with transaction.atomic():
                lifecycle.lock(batch)
                if not _expired(now).contains(batch):  # It was renewed a moment ago.
                    continue
                _retire_locked(batch)
                code = Notice.Code.BATCH_EXPIRED
                notices.tell(batch.submitter_id, code, batch=batch.pk, name=batch.name)
            holds.release(batch)
