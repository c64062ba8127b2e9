"""Packages and outputs.zip, made as they are sent, so that neither costs a second copy."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from scheduler.batches.models import Batch, Job
from scheduler.files.models import Content
from scheduler.files.staging import Staging, blocks
from scheduler.formats.zips import Entry, ZipStream
from scheduler.packages import manifests, results
from scheduler.packages.manifests import Arrangement
from scheduler.packages.models import Package, PackageFile


def _entry(name: str, content: Content, executable: bool = False) -> Entry:
    return Entry(name, content.size, content.crc32, executable, content.chunks)


def _outputs(span: QuerySet[Job], arrangement: Arrangement, with_data: bool) -> Iterator[Entry]:
    for job, files in results.successes(span, with_data=with_data):
        for file in arrangement.of(job, files):
            yield _entry(file.path, file.output, file.output.executable)


def _stream(
    span: QuerySet[Job],
    arrangement: Arrangement,
    files: Iterable[PackageFile],
    modified: datetime,
    *,
    with_data: bool,
) -> ZipStream:
    def entries() -> Iterator[Entry]:
        yield from _outputs(span, arrangement, with_data)
        yield from (_entry(file.name, file) for file in files)

    return ZipStream(entries, modified=modified)


def size_of(package: Package, arrangement: Arrangement, files: list[PackageFile]) -> int:
    """The size of a package that is about to be saved with these files."""
    span = results.ended(package.batch, after=package.after, through=package.through)
    return _stream(span, arrangement, files, package.created_at, with_data=False).size()


def of_package(package: Package, start: int = 0) -> Iterator[bytes]:
    span = results.ended(package.batch, after=package.after, through=package.through)
    arrangement = Arrangement(
        package.batch, moved=dict(package.placements.values_list("output", "path"))
    )
    files = package.files.order_by("pk")
    yield from _stream(span, arrangement, files, package.created_at, with_data=True).chunks(start)


def of_everything(batch: Batch, *, logs: bool = False) -> Iterator[bytes]:
    """All the outputs that had arrived when the batch was read."""
    span = results.ended(batch, through=batch.sequence)
    arrangement = Arrangement(batch, logs=logs)

    def entries() -> Iterator[Entry]:
        yield from _outputs(span, arrangement, with_data=True)
        with Staging() as staging:
            manifest = staging.add(manifests.chunks(batch, span, arrangement))
            with manifest.open() as file:
                yield Entry(
                    manifests.NAME, manifest.size, manifest.crc32, False, lambda _: blocks(file)
                )

    return ZipStream(entries, modified=timezone.now()).chunks()
