"""The files that jobs left, each with its place in the job's folder of a zip or of ``fetch``."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, groupby

from django.db.models import Count, QuerySet

from batchyard.names import LOG_NAMES as LOG_NAMES
from batchyard.names import MAX_PART_BYTES, folded
from scheduler.batches import jobs, lifecycle
from scheduler.batches.models import Batch, Job
from scheduler.database.sets import chunked, walk
from scheduler.dispatch.models import Attempt, Output, OutputKind
from scheduler.files.names import folders_of

MAX_CONTENT_BYTES = 8_000_000
PORTION_FILES = 5000
"""The files described at a time, unless a single job has more."""


@dataclass
class Placed:
    path: str
    output: Output


class Places:
    """Gives out paths that stay apart even where letter case does not count."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._files = {folded(name) for name in reserved}
        self._folders: set[str] = set()
        self._numbers: dict[tuple[str, int], int] = {}

    def is_free(self, path: str) -> bool:
        key = folded(path)
        taken = key in self._files or key in self._folders
        return not taken and self._files.isdisjoint(folders_of(key))

    def take(self, path: str) -> str:
        """The path, with a number added to any part of it that is in another's way."""
        *folders, name = path.split("/")
        above = ""
        for folder in folders:
            above = self._first_free(above + folder, self._files) + "/"
            self._folders.add(folded(above[:-1]))
        path = self._first_free(above + name, self._files, self._folders)
        self._files.add(folded(path))
        return path

    def _first_free(self, path: str, *taken: set[str]) -> str:
        key = (folded(path), len(taken))
        number = self._numbers.get(key, 1)  # Going on from last time keeps a pile of twins cheap.
        while any(folded(_numbered(path, number)) in names for names in taken):
            number += 1
        if number > 1:
            self._numbers[key] = number
        return _numbered(path, number)


def _numbered(path: str, number: int) -> str:
    """``a (2).txt``, shortened if the number makes it too long to be a file's name."""
    if number == 1:
        return path
    folder, name = posixpath.split(path)
    stem, suffix = posixpath.splitext(name)
    if len(suffix) > 20:
        stem, suffix = name, ""
    end = f" ({number}){suffix}"
    stem = stem.encode()[: MAX_PART_BYTES - len(end.encode())].decode(errors="ignore")
    return posixpath.join(folder, stem + end)


def place(outputs: Iterable[Output]) -> list[Placed]:
    """One attempt's outputs by name, then its logs."""
    places = Places(LOG_NAMES.values())
    ordered = sorted(outputs, key=lambda o: (o.kind != OutputKind.OUTPUT, o.name, o.kind))
    return [Placed(LOG_NAMES.get(o.kind) or places.take(o.name), o) for o in ordered]


def outputs_of(batch: Batch) -> QuerySet[Output]:
    return Output.objects.filter(attempt__job__batch=batch)


def files_of(attempts: Iterable[Attempt]) -> dict[int, list[Placed]]:
    """The placed files of each attempt that has any, without their bytes."""
    return _files_by_attempt([attempt.pk for attempt in attempts])


def delivered(ended_jobs: list[Job]) -> dict[int, list[Placed]]:
    """As `files_of`, for each job's last attempt. Outputs that were not accepted are left out."""
    accepted = {job.accepted_id for job in ended_jobs}
    found = files_of(filter(None, (job.last_attempt for job in ended_jobs)))
    return {
        pk: [file for file in files if pk in accepted or file.output.kind != OutputKind.OUTPUT]
        for pk, files in found.items()
    }


def _files_by_attempt(attempt_ids: list[int]) -> dict[int, list[Placed]]:
    rows = Output.objects.filter(attempt__in=attempt_ids).defer("data").order_by("attempt")
    return {pk: place(group) for pk, group in groupby(rows, lambda output: output.attempt_id)}


def _bytes_of(outputs: Iterable[Output]) -> dict[int, bytes]:
    rows = Output.objects.filter(pk__in=[output.pk for output in outputs if not output.blob_id])
    return {pk: bytes(data or b"") for pk, data in rows.values_list("pk", "data")}


def small_contents(files: Iterable[list[Placed]]) -> dict[int, bytes]:
    """The bytes of as many small files as one answer should carry, by output."""
    small = [file.output for group in files for file in group if not file.output.blob_id]
    totals = accumulate(output.size for output in small[:10_000])
    return _bytes_of(o for o, n in zip(small, totals, strict=False) if n <= MAX_CONTENT_BYTES)


def readable(files: Iterable[Placed]) -> Iterator[Placed]:
    """The same files, each of which can be read, with no query, until the next is taken."""
    for chunk in chunked(files):
        contents = _bytes_of(file.output for file in chunk)
        for file in chunk:
            if not file.output.blob_id and file.output.pk not in contents:
                raise lifecycle.gone()
            file.output.data = contents.pop(file.output.pk, None)
            yield file
            del file.output.data


def require_undeleted(batch: Batch) -> None:
    """Call this after reading results, or rows purged meanwhile would be missed silently."""
    if not Batch.objects.visible().filter(pk=batch.pk).exists():
        raise lifecycle.gone()


def ended(batch: Batch, *, after: int = 0, through: int | None = None) -> QuerySet[Job]:
    """The jobs that succeeded or failed in a span of the sequence."""
    span = batch.jobs.filter(sequence__gt=after)
    return span if through is None else span.filter(sequence__lte=through)


def _portions(chunk: list[Job], attempt_ids: list[int | None]) -> Iterator[list[Job]]:
    """Split jobs so that the files of these attempts, one for each job, fit in memory."""
    outputs = Output.objects.filter(attempt__in=list(filter(None, attempt_ids)))
    counts: dict[int | None, int] = dict(outputs.values_list("attempt").annotate(Count("pk")))
    totals = accumulate(counts.get(pk, 0) for pk in attempt_ids)
    numbered = zip(chunk, (total // PORTION_FILES for total in totals), strict=True)
    for _, portion in groupby(numbered, lambda pair: pair[1]):
        yield [job for job, _ in portion]


def with_files(span: QuerySet[Job]) -> Iterator[tuple[Job, list[Placed]]]:
    """Each job with the files of its result, if it has one, in the order of the sequence.

    Nothing else may decide the order: a retry takes failed jobs out of a span, and a package
    must still have the same bytes. No cursor is left open, since the reader may be slow.
    """
    for chunk in walk(span, "sequence"):
        yield from with_accepted_files(chunk)


def with_accepted_files(chunk: list[Job]) -> Iterator[tuple[Job, list[Placed]]]:
    for portion in _portions(chunk, [job.accepted_id for job in chunk]):
        files = _files_by_attempt([job.accepted_id for job in portion if job.accepted_id])
        yield from ((job, files.get(job.accepted_id or 0, [])) for job in portion)


def feed(batch: Batch, *, after: int, size: int) -> tuple[list[Job], bool]:
    """The next jobs to have ended, fewer if they have many files, and whether there are more."""
    found = list(jobs.with_attempts(ended(batch, after=after)).order_by("sequence")[: size + 1])
    attempts = [job.last_attempt for job in found[:size]]
    page = next(_portions(found[:size], [a.pk if a else None for a in attempts]), [])
    return page, len(page) < len(found)
