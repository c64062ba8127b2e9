"""What a step's job is made of: the names, parameters and files of the earlier batch's jobs."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import closing

from msgspec.structs import replace

from batchyard import wire
from batchyard.names import LOG_NAMES
from scheduler import phrases
from scheduler.apps.params import Params
from scheduler.batches.models import Batch
from scheduler.batches.recipes import COMMAND_LINE, Entry, Recipe
from scheduler.batches.rules import MAX_FILES_PER_JOB
from scheduler.dispatch.models import Output, OutputKind
from scheduler.errors import Refusal, TooLarge
from scheduler.files.refs import FileRef
from scheduler.phrases import gettext as _

STDOUT = LOG_NAMES["stdout"]
NOTHING_PRINTED = FileRef(STDOUT, hashlib.sha256(b"").hexdigest(), 0)
"""An empty log is not stored, so a step holds an empty file of its own for it."""
GATHERING_JOB = "1"


def required_outputs(recipe: Recipe) -> set[str]:
    return set(recipe.outputs) - set(recipe.optional_outputs)


def recipe_for(params: Params, recipe: Recipe) -> Recipe:
    """In a pipeline, what counts as a job's result goes by its stage's outputs."""
    stage = recipe.stage_of(params)
    return replace(recipe, outputs=stage.outputs) if stage else recipe


def result_among(left: list[Output], recipe: Recipe) -> list[Output]:
    """A job's outputs, or what it printed if it has none and was asked for none."""
    outputs = [file for file in left if file.kind == OutputKind.OUTPUT]
    if outputs or required_outputs(recipe):
        return outputs
    return [file for file in left if file.kind == OutputKind.STDOUT]


def as_files(result: list[Output], recipe: Recipe) -> list[FileRef]:
    files = [FileRef(o.name or STDOUT, o.sha256, o.size, o.executable) for o in result]
    return files if files or required_outputs(recipe) else [NOTHING_PRINTED]


def check_whole(job_name: str, result: list[Output], max_log_bytes: int) -> None:
    """Of a log past the site's limit only the end is kept, which must not pass for a result."""
    for log in (o for o in result if o.kind == OutputKind.STDOUT and o.size > max_log_bytes // 2):
        with closing(log.open()) as file:
            if wire.CUT_NOTICE.match(file.read(100)):
                text = _("Job %(job)s printed more than is kept. Have it write an output instead.")
                raise Refusal("too_large", text, job=job_name)


def check_gathered(earlier: Batch, files: int) -> None:
    if files > MAX_FILES_PER_JOB:
        text = _(
            "Batch %(batch)d leaves more than %(most)s files, the most that a job can gather. "
            "Split it into smaller batches, or let each of its jobs do more."
        )
        most = phrases.number(MAX_FILES_PER_JOB)
        raise TooLarge("too_large", text, field="gather", batch=earlier.pk, most=most)


def for_each(earlier: Entry, given: Params, file_params: list[str]) -> Entry:
    """The job that goes on from one result. ``given`` are the step's own parameters."""
    inherited = {k: v for k, v in earlier.params.items() if k not in given and k != COMMAND_LINE}
    return Entry(
        earlier.name, inherited | _naming(earlier.files, given, file_params), earlier.files
    )


def gathering(earlier: Iterable[Entry], given: Params, file_params: list[str]) -> Entry:
    """The job that has every result, in an order that does not depend on which came first."""
    ordered = sorted(earlier, key=lambda job: (_as_people_sort(job.name), job.name))
    files = [replace(f, name=f"{job.name}/{f.name}") for job in ordered for f in job.files]
    return Entry(GATHERING_JOB, _naming(files, given, file_params), files)


def _naming(files: list[FileRef], given: Params, file_params: list[str]) -> Params:
    """The app's file parameters. As with “each”, a lone file goes to a lone one left open."""
    named = {name: given[name] for name in file_params if name in given}
    unfilled = [name for name in file_params if name not in given]
    return named | ({unfilled[0]: files[0].name} if len(unfilled) == len(files) == 1 else {})


def _as_people_sort(name: str) -> list[str | int]:
    """With job 2 before job 10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", name))]
