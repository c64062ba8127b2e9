"""The files that jobs left, each with its place in the job's folder of a zip or of ``fetch``."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, count, groupby

from django.db.models import QuerySet

from batchyard.names import folded
from scheduler.batches import jobs
from scheduler.batches.models import Batch, Job, JobState
from scheduler.database.sets import walk
from scheduler.dispatch.models import Attempt, Output, OutputKind
from scheduler.files.names import folders_of

MAX_CONTENT_BYTES = 8_000_000
LOG_NAMES: dict[str, str] = {OutputKind.STDOUT: "stdout.txt", OutputKind.STDERR: "stderr.txt"}


@dataclass
class Placed:
    path: str
    output: Output


class Places:
    """Gives out paths that stay apart even where letter case does not count."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._files = {folded(name) for name in reserved}
        self._folders: set[str] = set()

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

    @staticmethod
    def _first_free(path: str, *taken: set[str]) -> str:
        stem, suffix = posixpath.splitext(path)
        spellings = (f"{stem} ({number}){suffix}" if number > 1 else path for number in count(1))
        return next(s for s in spellings if not any(folded(s) in names for names in taken))


def place(outputs: Iterable[Output]) -> list[Placed]:
    """One attempt's outputs by name, then its logs."""
    places = Places(LOG_NAMES.values())
    ordered = sorted(outputs, key=lambda o: (o.kind != OutputKind.OUTPUT, o.name, o.kind))
    return [Placed(LOG_NAMES.get(o.kind) or places.take(o.name), o) for o in ordered]


def outputs_of(batch: Batch) -> QuerySet[Output]:
    return Output.objects.filter(attempt__job__batch=batch)


def files_of(attempts: Iterable[Attempt]) -> dict[int, list[Placed]]:
    """The placed files of each attempt that has any, without their bytes."""
    outputs = Output.objects.filter(attempt__in=[attempt.pk for attempt in attempts])
    rows = outputs.defer("data").order_by("attempt")
    return {pk: place(group) for pk, group in groupby(rows, lambda output: output.attempt_id)}


def small_contents(files: Iterable[list[Placed]]) -> dict[int, bytes]:
    """The bytes of as many small files as one answer should carry, by output."""
    small = [file.output for group in files for file in group if not file.output.blob_id]
    totals = accumulate(output.size for output in small[:10_000])
    wanted = [o.pk for o, total in zip(small, totals, strict=False) if total <= MAX_CONTENT_BYTES]
    rows = Output.objects.filter(pk__in=wanted).values_list("pk", "data")
    return {pk: bytes(data or b"") for pk, data in rows}


def ended(batch: Batch, *, after: int = 0, through: int | None = None) -> QuerySet[Job]:
    """The jobs that succeeded or failed in a span of the sequence."""
    span = batch.jobs.filter(sequence__gt=after)
    return span if through is None else span.filter(sequence__lte=through)


def successes(span: QuerySet[Job], *, with_data: bool) -> Iterator[tuple[Job, list[Placed]]]:
    """The jobs of a span that succeeded, with their files, holding few in memory at a time."""
    for chunk in walk(span, "sequence"):
        by_attempt = {j.accepted_id: j for j in chunk if j.state == JobState.SUCCEEDED}
        outputs = Output.objects.filter(attempt__in=by_attempt).order_by("attempt")
        rows = (outputs if with_data else outputs.defer("data")).iterator(chunk_size=500)
        for pk, group in groupby(rows, lambda output: output.attempt_id):
            yield by_attempt.pop(pk), place(group)
        yield from ((job, []) for job in by_attempt.values())


def feed(batch: Batch, *, after: int, size: int) -> list[Job]:
    return list(jobs.with_attempts(ended(batch, after=after)).order_by("sequence")[:size])
