"""An attempt's output files, which scripts know by number."""

from collections.abc import Iterable

from batchyard.names import is_glob
from scheduler.batches.models import Job
from scheduler.dispatch.models import Attempt, Output, OutputKind


def plain(patterns: Iterable[str]) -> list[str]:
    """The outputs that are one file each, and so have numbers that never change."""
    return [name for name in patterns if not is_glob(name) and not name.endswith("/")]


def in_order(job: Job, files: Iterable[Output]) -> list[Output | None]:
    """Each plain output, with None for one that was not written, and then the rest by name."""
    rest = {file.name: file for file in files if file.kind == OutputKind.OUTPUT}
    named = [rest.pop(name, None) for name in plain(job.batch.plan.recipe.outputs_of(job.params))]
    return [*named, *(rest[name] for name in sorted(rest))]


def numbered(job: Job, attempt: Attempt) -> list[Output | None]:
    return in_order(job, attempt.outputs.defer("data"))
