"""What becomes of datasets when their owner's account ends, or their group is deleted."""

from itertools import count
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Value
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from scheduler.database.sets import chunked, insert_from
from scheduler.datasets import removing
from scheduler.datasets.models import Dataset, DatasetFile, DatasetVersion
from scheduler.files import inputs
from scheduler.submitters import quota
from scheduler.submitters.models import Ledger, Submitter


def hand_over(dataset: Dataset, heir: Submitter) -> None:
    """Move it with what it is charged, even past the heir's quota. Its batches go on."""
    removing.drop(dataset.versions.pending())
    with transaction.atomic():
        ledgers = quota.lock_all([dataset.owner_id, heir.pk])
        if not Dataset.objects.filter(pk=dataset.pk, owner=dataset.owner_id).exists():
            return
        for version in dataset.versions.defer("data"):
            for file_ids in chunked(list(version.holds.values_list("file", flat=True))):
                _move_holds(version, file_ids, ledgers[dataset.owner_id], ledgers[heir.pk])
        if not dataset.group_id:
            dataset.name = _free_name(dataset.name, heir.pk)
        dataset.owner = heir
        dataset.save()


def _move_holds(version: DatasetVersion, file_ids: list[int], giver: Ledger, taker: Ledger) -> None:
    version.holds.filter(file__in=file_ids).delete()
    theirs = inputs.give(file_ids, taker)
    insert_from(DatasetFile, theirs, version_id=Value(version.pk), file_id="pk")
    inputs.drop_unheld(giver, file_ids)


@receiver(pre_delete, sender=Group)
def _back_to_their_owners(instance: Group, **_: Any) -> None:
    for dataset in instance.datasets.all():
        dataset.name, dataset.group = _free_name(dataset.name, dataset.owner_id), None
        dataset.save()


def _free_name(name: str, owner_id: int) -> str:
    """The name, or “name-2” if the owner has a dataset of that name already."""
    taken = set(Dataset.objects.filter(owner=owner_id, group=None).values_list("name", flat=True))
    names = (f"{name[:55]}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)
