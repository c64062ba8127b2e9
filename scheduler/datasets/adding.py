"""Adding a dataset, or a version of one.

A version that lacks files is kept hidden, and holds those that have come. So a big folder can be
sent in many requests, and adding the same folder again goes on where the last try ended.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction
from django.db.models import Sum, Value
from django.utils import timezone
from django.utils.translation import gettext_lazy
from rest_framework import serializers

from batchyard import listings
from scheduler import keys, phrases
from scheduler.batches import sharing
from scheduler.batches.spec import FileKeys
from scheduler.batches.supply import Supply, missing_file
from scheduler.database.sets import chunked, insert_from
from scheduler.datasets import removing
from scheduler.datasets.models import Dataset, DatasetFile, DatasetVersion
from scheduler.errors import Conflict, Forbidden, Refusal, TooLarge
from scheduler.files import disk, inputs, uploads
from scheduler.files.intake import Intake
from scheduler.files.models import UPLOAD_LIFETIME, InputFile
from scheduler.files.names import Layout
from scheduler.hosts.models import Pool
from scheduler.phrases import gettext as _
from scheduler.submitters import accounts, quota
from scheduler.submitters.models import Submitter

BAD_NAME = gettext_lazy(
    "Use up to 60 letters, digits, dots, hyphens and underscores, and start with a letter or digit."
)


class DatasetKeys(keys.Keys):
    name = serializers.RegexField(
        rf"\A{listings.NAME_PATTERN}\Z", error_messages={"invalid": BAD_NAME}
    )
    group = serializers.CharField(required=False, allow_blank=True, max_length=150)
    reach = keys.WordField(
        Pool.choices, required=False, help_text="How far other members' batches may take it."
    )
    files = keys.OneOrMore(child=FileKeys(), allow_empty=False)


@dataclass
class Added:
    """With files ``missing``, the version waits for them. They are named by their hashes."""

    dataset: Dataset
    is_new: bool = False
    missing: dict[str, str] = field(default_factory=dict)


def add(intake: Intake, data: Any) -> Added:
    """Make the files of ``data`` the newest version, unless they are that already."""
    owner = intake.submitter
    accounts.require_approved(owner)
    spec = _read(data)
    supply = Supply(intake, spec)
    files = {file.name: file for file in _laid_out(supply, spec["files"])}.values()
    listing = listings.encode(files)
    _require_room(supply)
    dataset = _dataset_for(owner, spec)
    newest = dataset.versions.whole().order_by("-number").values_list("sha256", flat=True).first()
    added = Added(dataset, newest != hashlib.sha256(listing).hexdigest(), supply.missing)
    version = None
    if added.is_new:
        version = _pending(dataset, intake, listing, [file.size for file in files])
        _hold(version, supply.sizes.keys() - supply.missing.keys(), intake)
    # Only now, since what came for an earlier state of the folder may be part of this one.
    removing.drop(dataset.versions.pending().exclude(pk=version.pk if version else 0))
    if version and not supply.missing:
        _reveal(version)
    for upload in supply.uploads:
        uploads.terminate(upload)
    return added


def add_whole(intake: Intake, data: Any) -> Added:
    """As `add`, for a sender that has no way to send more."""
    added = add(intake, data)
    for name in added.missing.values():
        removing.drop(added.dataset.versions.pending())
        raise missing_file(name)
    return added


def receive(dataset: Dataset, intake: Intake) -> None:
    """Keep those of the intake's files that the dataset's next version waits for."""
    if not (version := dataset.versions.pending().first()):
        raise _overtaken()
    _hold(version, intake.files.keys() & {file.sha256 for file in version.listed()}, intake)


def _read(data: Any) -> dict[str, Any]:
    files = data.get("files") if isinstance(data, dict) else None
    if isinstance(files, list) and len(files) > listings.MAX_FILES:
        text = _("A dataset can have at most %(most)s files. Split it, or pack the small ones.")
        raise TooLarge("too_large", text, field="files", most=phrases.number(listings.MAX_FILES))
    return DatasetKeys.read(data)


def _laid_out(supply: Supply, given: list[dict[str, Any]]) -> list[listings.Listed]:
    refs = list(map(supply.ref, given))
    Layout(refs)
    return [listings.Listed(ref.name, ref.sha256, ref.size, ref.executable) for ref in refs]


def _require_room(supply: Supply) -> None:
    """For the whole folder, before most of it is sent. An upload under way has its room."""
    owner = supply.submitter
    under_way = owner.uploads.filter(file=None).values_list("expected_sha256")
    reserved = under_way.annotate(Sum("reserved_bytes"))
    has = supply.intake.reserved() + sum(n for sha256, n in reserved if sha256 in supply.missing)
    if supply.new_bytes:
        quota.require_room(quota.current(owner.pk), supply.new_bytes, already_reserved=has)
        disk.require_room(max(supply.new_bytes - has, 0))


def _dataset_for(owner: Submitter, spec: dict[str, Any]) -> Dataset:
    """Naming a group shares the owner's own dataset of that name with it."""
    name, group = spec["name"], _group(owner, spec.get("group", ""))
    try:
        with transaction.atomic():
            quota.lock(owner.pk)
            dataset = _existing(owner, name, group) or Dataset(owner=owner, name=name)
            dataset.group = group or dataset.group
            dataset.reach = spec.get("reach", dataset.reach)
            dataset.save()
    except IntegrityError:  # Another member took the name a moment ago.
        raise _overtaken() from None
    return dataset


def _group(owner: Submitter, name: str) -> Group | None:
    group = owner.groups.filter(name=name).first() if name else None
    if name and not group:
        raise sharing.not_a_member()
    return group


def _existing(owner: Submitter, name: str, group: Group | None) -> Dataset | None:
    if group and (shared := group.datasets.filter(name=name).first()):
        if shared.owner_id != owner.pk:
            text = _("Only its owner, %(owner)s, can change “%(name)s”. Choose another name.")
            values = {"owner": shared.owner.username, "name": str(shared)}
            raise Forbidden("not_owner", text, field="name", **values)
        return shared
    mine = list(owner.datasets.filter(name=name))
    private = next((dataset for dataset in mine if not dataset.group_id), None)
    if private or group:
        return private
    if len(mine) > 1:
        text = _("You share a dataset “%(name)s” with several groups. Say which group's this is.")
        raise Refusal("ambiguous_dataset", text, field="group", name=name)
    return next(iter(mine), None)


def _pending(dataset: Dataset, intake: Intake, listing: bytes, sizes: list[int]) -> DatasetVersion:
    staged = intake.add([listing])
    content = staged.store()
    with transaction.atomic():
        quota.lock(dataset.owner_id)
        if not Dataset.objects.filter(pk=dataset.pk).exists():
            raise _overtaken()
        earlier = dataset.versions.pending().filter(sha256=staged.sha256).first()
        return earlier or dataset.versions.create(
            file_count=len(sizes),
            total_bytes=sum(sizes),
            purge_at=timezone.now() + UPLOAD_LIFETIME,
            **content,
        )


def _hold(version: DatasetVersion, hashes: Iterable[str], intake: Intake) -> None:
    """Store and charge those that came with the request. The others are stored already."""
    owner = intake.submitter.pk
    for chunk in chunked(hashes):
        contents = intake.store_new(chunk)
        with transaction.atomic():
            ledger = quota.lock(owner)
            pending = DatasetVersion.objects.pending().filter(pk=version.pk, dataset__owner=owner)
            if not pending.update(purge_at=timezone.now() + UPLOAD_LIFETIME):
                raise _overtaken()
            lacking = contents.keys() - inputs.sizes(owner, contents).keys()
            new = [InputFile(submitter_id=owner, **contents[sha256]) for sha256 in lacking]
            intake.charge(ledger, sum(file.size for file in new))
            InputFile.objects.bulk_create(new)
            held = inputs.of(owner, chunk)
            insert_from(DatasetFile, held, version_id=Value(version.pk), file_id="pk")
            if held.count() < len(chunk):  # The last holder of one was deleted a moment ago.
                raise _overtaken()


@transaction.atomic
def _reveal(version: DatasetVersion) -> None:
    quota.lock(version.dataset.owner_id)
    if not (dataset := Dataset.objects.filter(pk=version.dataset_id).first()):
        raise _overtaken()
    dataset.last_number += 1
    whole = {"number": dataset.last_number, "purge_at": None, "created_at": timezone.now()}
    if not dataset.versions.pending().filter(pk=version.pk).update(**whole):
        raise _overtaken()
    dataset.save(update_fields=["last_number"])


def _overtaken() -> Conflict:
    return Conflict("dataset_changed", _("The dataset was changed meanwhile. Add it again."))
