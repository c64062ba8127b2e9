"""Deleting datasets and versions. A version is hidden at once, and then lets go of its files."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from scheduler import phrases
from scheduler.batches import control, lifecycle
from scheduler.batches.models import ENDED, Batch, BatchQuerySet
from scheduler.database.sets import CHUNK
from scheduler.datasets.models import Dataset, DatasetFile, DatasetVersion
from scheduler.errors import Conflict, Forbidden, NotFound
from scheduler.files import inputs
from scheduler.phrases import gettext as _
from scheduler.reasons import because
from scheduler.submitters import notices, quota
from scheduler.submitters.models import Notice, Submitter

_MOST_NAMED = 10


def require_owner(dataset: Dataset, actor: Submitter) -> None:
    if dataset.owner_id != actor.pk:
        text = _("Only the dataset's owner, %(owner)s, can do that.")
        raise Forbidden("not_owner", text, owner=dataset.owner.username)


def versions_of(dataset: Dataset, numbers: Collection[int] | None) -> QuerySet[DatasetVersion]:
    """With no ``numbers``, all of them."""
    return (
        dataset.versions.all() if numbers is None else dataset.versions.filter(number__in=numbers)
    )


def needing(versions: QuerySet[DatasetVersion]) -> BatchQuerySet:
    """The batches that have yet to end, with those that are being stored just now."""
    alive = Q(purge_at=None) | Q(purge_at__gt=timezone.now())
    batches = Batch.objects.filter(alive, dataset_uses__version__in=versions)
    return batches.exclude(state__in=ENDED).select_related("submitter").distinct().order_by("pk")


def delete(
    dataset: Dataset,
    numbers: Collection[int] | None = None,
    *,
    force: bool = False,
    actor: Submitter | None,
) -> None:
    """Delete some versions, or the whole dataset. With ``force``, batches give way."""
    versions = versions_of(dataset, numbers)
    with transaction.atomic():
        list(versions.select_for_update(no_key=True).order_by("pk").values_list("pk"))
        if not force and (batches := list(needing(versions)[:_MOST_NAMED])):
            raise _in_use(dataset, batches)
        versions.update(purge_at=timezone.now())
    for version in versions.defer("data"):
        _purge(version, actor)
    _drop_if_empty(dataset)


def drop(versions: QuerySet[DatasetVersion]) -> None:
    """Give up versions that still lack files."""
    for version in versions.defer("data"):
        if versions.filter(pk=version.pk).update(purge_at=timezone.now()):
            _purge(version)


def remove_abandoned(now: datetime) -> None:
    """Those that nobody went on with, and those whose deleting was interrupted."""
    for version in DatasetVersion.objects.filter(purge_at__lte=now).defer("data"):
        _purge(version)


def _in_use(dataset: Dataset, batches: list[Batch]) -> Conflict:
    text = _(
        "Batches that have not ended use “%(name)s”: %(batches)s. "
        "Wait for them, or force the deletion, which cancels them."
    )
    named = phrases.joined(", ", (f"{batch.pk} ({batch.submitter.username})" for batch in batches))
    return Conflict("dataset_in_use", text, name=str(dataset), batches=named)


def _purge(version: DatasetVersion, actor: Submitter | None = None) -> None:
    """It can be run again after a crash."""
    dataset = version.dataset
    for batch in needing(DatasetVersion.objects.filter(pk=version.pk)).visible():
        with suppress(NotFound, Conflict):  # It was deleted, or it ended, a moment ago.
            _cancel(batch, version, actor)
    while True:
        with transaction.atomic():
            ledger = quota.lock(dataset.owner_id)
            if not Dataset.objects.filter(pk=dataset.pk, owner=dataset.owner_id).exists():
                return  # It is gone, or was handed over, and the next sweep knows whose it is.
            chunk = dict(version.holds.values_list("pk", "file_id")[:CHUNK])
            DatasetFile.objects.filter(pk__in=chunk).delete()
            inputs.drop_unheld(ledger, chunk.values())
            if len(chunk) < CHUNK:
                DatasetVersion.objects.filter(pk=version.pk).delete()
                _drop_if_empty(dataset)
                return


@transaction.atomic
def _cancel(batch: Batch, version: DatasetVersion, actor: Submitter | None) -> None:
    control.cancel(batch, actor=actor)
    batch.reason = because("dataset_deleted", dataset=str(version))
    batch.save(update_fields=["reason"])
    lifecycle.record(batch, batch.reason, actor=actor)
    values = {"batch": batch.pk, "name": batch.name, "reason": batch.reason}
    notices.tell(batch.submitter_id, Notice.Code.BATCH_CANCELLED, **values)


@transaction.atomic
def _drop_if_empty(dataset: Dataset) -> None:
    quota.lock(dataset.owner_id)
    Dataset.objects.filter(pk=dataset.pk, versions=None).delete()
