"""A batch's jobs, with or without rows. Rows are made a window ahead of demand."""

from collections.abc import Collection, Iterator
from itertools import islice

import msgspec
from django.db.models import Prefetch, QuerySet

from batchyard.names import path_fault
from scheduler.batches.models import Batch, Job, JobState
from scheduler.batches.recipes import PAGE, Entry
from scheduler.cohorts.models import Cohort
from scheduler.database.instances import new
from scheduler.database.sets import CHUNK, chunked
from scheduler.database.writing import insert_all
from scheduler.dispatch.models import Attempt
from scheduler.files.refs import FileRef

WINDOW = 500
PAGES_AT_ONCE = 100
decode_page = msgspec.json.Decoder(list[Entry]).decode


def own_files(job: Job) -> list[FileRef]:
    return msgspec.convert(job.files, list[FileRef]) if job.files else []


def varied(batch: Batch) -> list[str]:
    """The parameters that differ from job to job, in the submitter's order."""
    recipe = batch.plan.recipe
    counter = ["index"] if recipe.array else []
    narrowed = batch.jobs.get(index=recipe.total).params if batch.was_split else {}
    return list(dict.fromkeys([*counter, *recipe.columns, *dict(recipe.grid), *narrowed]))


def stored_pages(batch: Batch, numbers: range) -> dict[int, bytes]:
    """Pages of listed entries by their numbers, undecoded."""
    if not (batch.plan.recipe.listed and numbers):
        return {}
    pages = batch.pages.filter(number__range=sorted([numbers[0], numbers[-1]]))
    return {number: bytes(entries) for number, entries in pages.values_list("number", "entries")}


def _entries(batch: Batch, start: int) -> Iterator[Entry]:
    recipe = batch.plan.recipe
    if not recipe.listed:
        yield from map(recipe.counted_entry, range(start, recipe.entries))
        return
    for number in range(start // PAGE, (recipe.listed - 1) // PAGE + 1):
        page = decode_page(batch.pages.get(number=number).entries)
        yield from page[max(start - number * PAGE, 0) :]


def _row(batch: Batch, index: int, entry: Entry, state: JobState = JobState.WAITING) -> Job:
    own = {"name": entry.name, "params": entry.params, "files": msgspec.to_builtins(entry.files)}
    return new(Job, batch=batch, index=index, state=state, **own)


def planned(batch: Batch, start: int) -> Iterator[Job]:
    """Unsaved jobs from an index to the end, as the recipe gives them."""
    if start >= batch.total:
        return
    recipe = batch.plan.recipe
    position, first_point = divmod(start, recipe.points)
    index, state = start, batch.state_without_row
    for entry in _entries(batch, position):
        for point in range(first_point, recipe.points):
            yield _row(batch, index, recipe.at_point(entry, point), state)
            index += 1
        first_point = 0


def add_window(batch: Batch) -> None:
    """Give the next jobs of a locked batch their rows."""
    jobs = list(islice(planned(batch, batch.cursor), min(WINDOW, batch.rows_to_make)))
    for job in jobs:
        job.needs_hook = batch.hooks_jobs
    insert_all(jobs)
    batch.cursor += len(jobs)
    batch.unprepared += len(jobs) if batch.hooks_jobs else 0


def append(batch: Batch, entries: list[Entry], cohort: Cohort | None = None) -> None:
    """Add jobs beyond the recipe to a locked batch, all of whose jobs have rows."""
    rows = [_row(batch, index, entry) for index, entry in enumerate(entries, batch.total)]
    for row in rows if cohort else []:
        row.cohort = cohort
    insert_all(rows)
    batch.total = batch.cursor = batch.total + len(entries)


def with_attempts(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Of an attempt's host, only the name and the platform are read."""
    own = (field.name for field in Attempt._meta.concrete_fields)
    attempts = Attempt.objects.select_related("host").only(*own, "host__name", "host__platform")
    attempts = attempts.order_by("pk")
    return jobs.prefetch_related(Prefetch("attempts", attempts, to_attr="fetched_attempts"))


def page(batch: Batch, *, start: int = 0, size: int = 100, state: str = "") -> list[Job]:
    """Up to ``size`` jobs from the index ``start`` on, optionally of one state."""
    rows = batch.jobs.filter(index__gte=start, index__lt=batch.cursor).order_by("index")
    jobs = list(with_attempts(rows.filter(state=state) if state else rows)[:size])
    if len(jobs) < size and state in ("", batch.state_without_row):
        jobs += islice(planned(batch, max(start, batch.cursor)), size - len(jobs))
    return jobs


def every(batch: Batch) -> Iterator[list[Job]]:
    """All the jobs, a chunk at a time."""
    for start in range(0, batch.total, CHUNK):
        yield page(batch, start=start, size=CHUNK)


def at(batch: Batch, index: int) -> Job | None:
    return page(batch, start=index, size=1)[0] if 0 <= index < batch.total else None


def named(batch: Batch, name: str) -> Job | None:
    if path_fault(name):  # No job has such a name, and PostgreSQL cannot look for a NUL.
        return None
    if job := with_attempts(batch.jobs.filter(name=name)).first():
        return job
    index = _planned_index(batch, name) if batch.cursor < batch.total else None
    job = None if index is None else at(batch, index)
    return job if job and job.name == name else None


def indexes_of(batch: Batch, names: Collection[str]) -> dict[str, int]:
    """The indexes of those of many names that the batch has, with one pass over its pages."""
    found: dict[str, int] = {}
    for chunk in chunked(names):
        found.update(batch.jobs.filter(name__in=chunk).values_list("name", "index"))
    rest, recipe = {*names} - found.keys(), batch.plan.recipe
    if batch.cursor == batch.total:
        return found
    if recipe.listed and not recipe.grid and len(rest) > 1:
        entries = enumerate(_entries(batch, batch.cursor), batch.cursor)
        return found | {entry.name: index for index, entry in entries if entry.name in rest}
    return found | {name: job.index for name in rest if (job := named(batch, name))}


def _planned_index(batch: Batch, name: str) -> int | None:
    recipe, point = batch.plan.recipe, "1"
    if recipe.grid:
        name, _, point = name.rpartition("-")
    position = _listed_position(batch, name) if recipe.listed else recipe.counted_position(name)
    if position is None or not point.isdecimal() or len(point) > 9:
        return None
    return position * recipe.points + int(point) - 1


def _listed_position(batch: Batch, name: str) -> int | None:
    """Among the entries that may lack rows. Only pages that hold the name are decoded."""
    recipe, stored_name = batch.plan.recipe, b"[" + msgspec.json.encode(name)
    numbers = range(batch.cursor // recipe.points // PAGE, (recipe.listed - 1) // PAGE + 1)
    for start in range(0, len(numbers), PAGES_AT_ONCE):
        for number, page in stored_pages(batch, numbers[start : start + PAGES_AT_ONCE]).items():
            names = [entry.name for entry in decode_page(page)] if stored_name in page else []
            if name in names:
                return number * PAGE + names.index(name)
    return None


def command_of(job: Job) -> list[str]:
    """The job's command, on the platform of its last attempt."""
    definition, attempt = job.batch.version.definition, job.last_attempt
    program = definition.program_for(attempt.target or attempt.host.platform if attempt else "")
    return job.batch.plan.recipe.command_of(job.params, program, own_files(job))
