"""Making a batch's next package. It may be killed, or run twice at once, without harm."""

from collections.abc import Callable

from django.db.models import QuerySet

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch, Job
from scheduler.files.staging import Staging
from scheduler.packages import hook, manifests, results, zips
from scheduler.packages.manifests import Arrangement
from scheduler.packages.models import Package, PackageFile, Placement
from scheduler.site import background
from scheduler.submitters import quota


def request(batch: Batch) -> bool:
    """Have what is new packaged soon. Returns whether there is anything."""
    with lifecycle.changing(batch):
        anything = results.ended(batch, after=batch.packaged).exclude(accepted=None).exists()
        if anything:
            batch.to_package = batch.sequence
            background.schedule("package", batch.pk)
    return anything


def build(batch: Batch, renew: Callable[[], None] = lambda: None) -> Package | None:
    """Package the results that had arrived when the batch was read, if any are new."""
    package = Package(batch=batch, after=batch.packaged, through=batch.sequence)
    span = results.ended(batch, after=package.after, through=package.through)
    package.jobs = span.exclude(accepted=None).count()
    package.number = batch.packages.count() + 1
    changes, files = _assemble(package, span, renew) if package.jobs else (hook.Changes(), [])

    with lifecycle.changing(batch):
        if batch.packaged != package.after:
            return None  # Another run got there first.
        batch.packaged = package.through
        if not package.jobs:
            return None
        _save(package, changes, files)
    return package


def _assemble(
    package: Package, span: QuerySet[Job], renew: Callable[[], None]
) -> tuple[hook.Changes, list[PackageFile]]:
    batch = package.batch
    changes = hook.run(batch, span, package.number, renew)
    arrangement = Arrangement(batch, moved=changes.moved)
    with Staging() as staging:
        for chunk in manifests.chunks(batch, span, arrangement, changes.added):
            staging.write(chunk)
            renew()
        manifest = PackageFile(name=manifests.NAME, charged=False, **staging.finish().store())
    files = [*changes.added, manifest]
    package.size = zips.size_of(package, arrangement, files, renew)
    return changes, files


def _save(package: Package, changes: hook.Changes, files: list[PackageFile]) -> None:
    if failure := changes.failure:
        package.reason = failure.reason
        lifecycle.record(package.batch, failure.reason, traceback=failure.traceback)
    package.save()
    for file in files:
        file.package = package
    PackageFile.objects.bulk_create(files, batch_size=500)
    placements = (
        Placement(package=package, output_id=pk, path=p) for pk, p in changes.moved.items()
    )
    Placement.objects.bulk_create(placements, batch_size=5000)
    charged = sum(file.size for file in changes.added)
    package.batch.package_bytes += charged
    quota.change(quota.lock(package.batch.submitter_id), stored=charged)
