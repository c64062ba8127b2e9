"""The datasets of a batch: choosing them, keeping them, and letting its hosts fetch them."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from batchyard import wire
from scheduler.batches.models import Batch
from scheduler.datasets import finding
from scheduler.datasets.models import Dataset, DatasetUse, DatasetVersion
from scheduler.datasets.refs import DatasetRef
from scheduler.errors import Conflict, FaultList, Forbidden, Refusal
from scheduler.files.models import Content, InputFile
from scheduler.hosts.models import Pool
from scheduler.phrases import gettext as _
from scheduler.policy.locality import Want
from scheduler.policy.matching import POOLS
from scheduler.submitters.models import Submitter


def chosen(
    submitter: Submitter, names: Sequence[str], reach: str, earlier: Collection[DatasetRef] = ()
) -> list[DatasetRef]:
    """What an ``earlier`` batch named stays that very version, whatever has its name by now."""
    before = {str(ref): ref for ref in earlier}
    found: dict[str, DatasetRef] = {}
    with FaultList() as faults:
        for typed in names:
            try:
                version = _version(submitter, typed, before.get(typed))
                _check_reach(version.dataset, submitter, reach)
                if found.setdefault(version.dataset.name, version.ref) != version.ref:
                    text = _("Two datasets would be called “%(name)s” in a job's folder. Keep one.")
                    name = version.dataset.name
                    raise Refusal("duplicate_name", text, field="datasets", name=name)
            except Refusal as refusal:
                faults.add(refusal)
    return list(found.values())


def _version(submitter: Submitter, typed: str, earlier: DatasetRef | None) -> DatasetVersion:
    if not earlier:
        return finding.version(submitter, typed)
    readable = DatasetVersion.objects.whole().filter(
        dataset__in=Dataset.objects.readable_by(submitter)
    )
    if version := readable.filter(pk=earlier.version_id).defer("data").first():
        return version
    raise finding.unknown(typed, _("It may have been deleted. Name another."))


def _check_reach(dataset: Dataset, submitter: Submitter, reach: str) -> None:
    """A host sees all of a dataset, so how far a group's may go is for its owner to say."""
    if dataset.owner_id != submitter.pk and POOLS.index(reach) > POOLS.index(dataset.reach):
        text = _(
            "The dataset “%(name)s” may go no farther than the %(pool)s pool. "
            "Narrow the reach, or ask its owner, %(owner)s."
        )
        values = {"name": str(dataset), "owner": dataset.owner.username}
        pool = Pool(dataset.reach).label
        raise Forbidden("dataset_out_of_reach", text, field="reach", pool=pool, **values)


def newer_versions(refs: Collection[DatasetRef]) -> list[str]:
    """A warning for each that is not its dataset's newest version."""
    text = _("This uses %(dataset)s, and there is a newer version. Leave the number out to use it.")
    versions = DatasetVersion.objects.whole()
    return [
        text % {"dataset": str(ref)}
        for ref in refs
        if versions.filter(dataset=ref.dataset_id, number__gt=ref.number).exists()
    ]


def wants(refs: Collection[DatasetRef]) -> list[Want]:
    return list(
        {ref.digest: Want(wire.DATASET, ref.digest, ref.total_bytes) for ref in refs}.values()
    )


def take(batch: Batch, refs: Collection[DatasetRef]) -> None:
    """Note a new batch's datasets, in the transaction that saves it."""
    _require(refs)
    DatasetUse.objects.bulk_create(DatasetUse(batch=batch, version_id=r.version_id) for r in refs)


def require_present(batch: Batch) -> None:
    """Before a locked batch is given more to run."""
    if batch.wants:
        _require(batch.plan.recipe.datasets)


def _require(refs: Collection[DatasetRef]) -> None:
    """The lock holds off their deleting until this transaction has ended."""
    for ref in sorted(refs, key=lambda ref: ref.version_id):
        version = DatasetVersion.objects.whole().filter(pk=ref.version_id)
        if not version.select_for_update(no_key=True).values_list("pk").first():
            text = _("The dataset %(dataset)s has been deleted. Submit again with another.")
            raise Conflict("dataset_deleted", text, dataset=str(ref))


def of(batch: Batch) -> list[DatasetRef]:
    """It costs a batch without any no query."""
    return batch.plan.recipe.datasets if batch.wants else []


def described(batch: Batch) -> list[dict[str, Any]]:
    """For scripts, and for its provenance."""
    return [
        {"full_name": str(ref), "name": ref.name, "group": ref.group or None}
        | {"version": ref.number, "digest": ref.digest}
        for ref in of(batch)
    ]


def on_wire(refs: Collection[DatasetRef]) -> list[wire.InputFile]:
    return [wire.InputFile(ref.name, ref.digest, ref.listing_bytes) for ref in refs]


def name_of(refs: Collection[DatasetRef], sha256: str) -> str:
    """A file's path in a job's folder, if one of these versions has it."""
    return next(filter(None, (_path_in(ref, sha256) for ref in refs)), "")


@lru_cache(1000)  # Many hosts ask for one file, and a list can be long.
def _path_in(ref: DatasetRef, sha256: str) -> str:
    version = DatasetVersion.objects.filter(pk=ref.version_id).first()
    files = version.listed() if version else []
    return next((f"{ref.name}/{file.name}" for file in files if file.sha256 == sha256), "")


def content(refs: Collection[DatasetRef], sha256: str) -> Content | None:
    """The list or a file of one of these versions, and of no other."""
    for ref in refs:
        versions = DatasetVersion.objects.filter(pk=ref.version_id)
        if sha256 == ref.digest:
            return versions.first()
        owner = versions.values("dataset__owner")[:1]
        files = InputFile.objects.filter(submitter=owner, sha256=sha256)
        if file := files.filter(dataset_holds__version=ref.version_id).first():
            return file
    return None
