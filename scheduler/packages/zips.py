"""Packages and outputs.zip, made as they are sent, so that neither costs a second copy."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from tempfile import SpooledTemporaryFile

from django.db.models import QuerySet
from django.utils import timezone

from scheduler.batches.models import Batch, Job
from scheduler.database.sets import walk
from scheduler.files.models import BLOCK, Content
from scheduler.files.staging import Checksums, blocks
from scheduler.formats.zips import Entry, ZipStream
from scheduler.packages import manifests, results
from scheduler.packages.manifests import Arrangement
from scheduler.packages.models import Package, PackageFile
from scheduler.packages.results import Placed


def _entry(name: str, content: Content, executable: bool = False) -> Entry:
    return Entry(name, content.size, content.crc32, executable, content.chunks)


def _outputs(span: QuerySet[Job], arrangement: Arrangement) -> Iterator[Placed]:
    for job, files in results.with_files(span):
        yield from arrangement.of(job, files)


def _entries(outputs: Iterable[Placed], files: Iterable[PackageFile] = ()) -> Iterator[Entry]:
    yield from (_entry(file.path, file.output, file.output.executable) for file in outputs)
    yield from (_entry(file.name, file) for file in files)


def _span(package: Package) -> QuerySet[Job]:
    return results.ended(package.batch, after=package.after, through=package.through)


def size_of(
    package: Package, arrangement: Arrangement, files: list[PackageFile], renew: Callable[[], None]
) -> int:
    """The size of a package that is about to be saved with these files."""

    def entries() -> Iterator[Entry]:
        for entry in _entries(_outputs(_span(package), arrangement), files):
            renew()
            yield entry

    return ZipStream(entries, modified=package.created_at).size()


def of_package(package: Package, start: int = 0) -> Iterator[bytes]:
    def entries() -> Iterator[Entry]:
        moved = dict(package.placements.values_list("output", "path"))
        outputs = _outputs(_span(package), Arrangement(package.batch, moved=moved))
        files = chain.from_iterable(walk(package.files.all()))
        yield from _entries(results.readable(outputs), files)
        results.require_undeleted(package.batch)

    return ZipStream(entries, modified=package.created_at).chunks(start)


def of_everything(batch: Batch, *, logs: bool = False) -> Iterator[bytes]:
    """All the outputs that had arrived when the batch was read."""
    span = results.ended(batch, through=batch.sequence)
    arrangement = Arrangement(batch, logs=logs)

    def entries() -> Iterator[Entry]:
        yield from _entries(results.readable(_outputs(span, arrangement)))
        # Not on the server's own disk: when that is full, people download in order to delete.
        with SpooledTemporaryFile(max_size=4 * BLOCK) as manifest:
            for chunk in manifests.chunks(batch, span, arrangement):
                manifest.write(chunk)
            results.require_undeleted(batch)
            manifest.seek(0)
            sums = Checksums(blocks(manifest))
            manifest.seek(0)
            yield Entry(manifests.NAME, sums.size, sums.crc32, False, lambda _: blocks(manifest))

    return ZipStream(entries, modified=timezone.now()).chunks()
