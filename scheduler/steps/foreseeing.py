"""What can be known of a batch's results before it has any."""

from collections.abc import Collection
from typing import NamedTuple

from batchyard.names import is_glob, matches
from scheduler.batches import jobs
from scheduler.batches.listing import SAMPLE
from scheduler.batches.models import Batch
from scheduler.batches.recipes import Entry, Recipe
from scheduler.files.refs import FileRef
from scheduler.pipelines import ports
from scheduler.pipelines.graph import Graph
from scheduler.steps import entries
from scheduler.steps.kinds import StepKind
from scheduler.steps.models import Step
from scheduler.submitters.models import Submitter


class Foreseen(NamedTuple):
    total: int | None
    samples: list[Entry]
    """The first jobs, with all their parameters. There are none if these cannot be known."""


def jobs_of(batch: Batch, reader: Submitter) -> Foreseen:
    recipe = batch.plan.recipe
    own = [Entry(job.name, job.params) for job in jobs.page(batch, size=SAMPLE)]
    total = batch.total if batch.closed and not batch.abandoned else None
    if recipe.graph:  # Its saves have yet to make parts, and not every stage has results.
        total, own = None, [job for n, job in enumerate(own) if _has_results(recipe.graph, n)]
    elif batch.awaits and batch.follows == StepKind.GATHER:
        total, own = 1, [Entry(entries.GATHERING_JOB)]
    elif batch.awaits and batch.follows == StepKind.FROM:
        step = Step.objects.get(batch=batch)
        if earlier := Batch.objects.readable_by(reader).filter(later_steps=step).first():
            total, before = jobs_of(earlier, reader)
            own = [entries.for_each(job, step.params, []) for job in before]
    samples = [Entry(job.name, recipe.params_of(job.params)) for job in own]
    return Foreseen(total, [] if batch.hooks_jobs else samples)  # The hook may add parameters.


def _has_results(graph: Graph, index: int) -> bool:
    return index < len(graph.stages) and ports.has_results(graph, index)


def with_result(job: Entry, recipe: Recipe, wanted: Collection[str]) -> Entry:
    """A sample with the files that it will leave. A glob may give any ``wanted`` it matches."""
    outputs = [name + "**" * name.endswith("/") for name in recipe.outputs_of(job.params)]
    globs = list(filter(is_glob, outputs))
    matched = [name for name in wanted if any(matches(name, glob) for glob in globs)]
    is_asked = entries.required_outputs(entries.recipe_for(job.params, recipe))
    printed = [] if is_asked else [entries.STDOUT]
    names = dict.fromkeys([*outputs, *matched, *printed])
    return Entry(job.name, job.params, list(map(to_come, names)))


def to_come(name: str) -> FileRef:
    """A file that has yet to be written, and so equals no other."""
    return FileRef(name, "", 0)


def files_each(recipe: Recipe) -> int:
    """The files of one result, if each glob gives one."""
    return max(len(entries.required_outputs(recipe)), 1)
