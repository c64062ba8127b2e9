"""Flat zips and tars of outputs, made as they are sent."""

import tarfile
from collections.abc import Callable, Iterable, Iterator

from django.utils import timezone

from scheduler.batches import jobs
from scheduler.batches.models import Batch, Job
from scheduler.dispatch.models import Attempt, Output
from scheduler.formats.zips import Entry, ZipStream
from scheduler.packages import results
from scheduler.packages.results import Placed
from submit_api.boinc import naming, outputs

Namer = Callable[[str, Attempt, int, Output], str]
"""A member's name, from its instance's name, its attempt, its number and its file."""


def physical_name(instance: str, attempt: Attempt, number: int, output: Output) -> str:
    return f"{instance}_r{attempt.pk}_{number}"


def logical_name(instance: str, attempt: Attempt, number: int, output: Output) -> str:
    return f"{instance}__{output.name}"


def _placed(job: Job, attempt: Attempt, slots: list[Output | None], namer: Namer) -> list[Placed]:
    instance = naming.instance_name(job, attempt)
    return [Placed(namer(instance, attempt, n, file), file) for n, file in enumerate(slots) if file]


def of_attempt(job: Job, attempt: Attempt | None, namer: Namer) -> list[Placed]:
    return _placed(job, attempt, outputs.numbered(job, attempt), namer) if attempt else []


def of_batch(batch: Batch, namer: Namer) -> Iterator[Placed]:
    """The files of each accepted result."""
    span = jobs.with_attempts(results.ended(batch, through=batch.sequence))
    for job, files in results.with_files(span):
        if files and (attempt := job.last_attempt):
            slots = outputs.in_order(job, (file.output for file in files))
            yield from _placed(job, attempt, slots, namer)
    results.require_undeleted(batch)


def zipped(files: Iterable[Placed]) -> Iterator[bytes]:
    def entries() -> Iterator[Entry]:
        for file in results.readable(files):
            output = file.output
            yield Entry(file.path, output.size, output.crc32, output.executable, output.chunks)

    return ZipStream(entries, modified=timezone.now()).chunks()


def tarred(files: Iterable[Placed]) -> Iterator[bytes]:
    """``tarfile`` can only push a whole member into a file, so it makes just the headers."""
    now = int(timezone.now().timestamp())
    for file in results.readable(files):
        header = tarfile.TarInfo(file.path)
        header.size, header.mtime = file.output.size, now
        yield header.tobuf()
        yield from file.output.chunks()
        yield bytes(-header.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)
