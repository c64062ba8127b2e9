"""provenance.json: what it takes to repeat a batch, and the hashes to check a repeat against.

It is one JSON object, with a line for each job. A download that breaks off is no valid JSON.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import msgspec
from django.utils.translation import gettext as _

from scheduler.apps.definition import Program
from scheduler.apps.models import AppFile, AppVersion
from scheduler.batches import jobs
from scheduler.batches.models import Batch, Job
from scheduler.cohorts.models import Cohort
from scheduler.datasets import using
from scheduler.dispatch.models import Output, OutputKind
from scheduler.environments import records
from scheduler.errors import Conflict
from scheduler.files.refs import FileRef
from scheduler.keys import NeedsKeys
from scheduler.packages import results
from scheduler.pipelines import describing
from scheduler.policy.targets import ANY
from scheduler.steps import chains
from scheduler.submitters.models import Submitter

FORMAT = 1
"""It rises when a field is taken away or changes its meaning."""

Json = dict[str, Any]

_PIECE_BYTES = 256 * 1024
_encode = msgspec.json.Encoder().encode


def chunks(batch: Batch, reader: Submitter) -> Iterator[bytes]:
    if not batch.has_ended:
        raise _not_ended()
    head = msgspec.json.format(_encode(_head(batch, reader)), indent=2)
    piece = bytearray(head.removesuffix(b"\n}") + b',\n  "jobs": [')
    for number, job in enumerate(_jobs(batch)):
        piece += (b",\n    " if number else b"\n    ") + _encode(job)
        if len(piece) >= _PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    results.require_undeleted(batch)
    if not Batch.objects.filter(pk=batch.pk, finished_at=batch.finished_at).exists():
        raise _not_ended()  # It was retried meanwhile.
    yield bytes(piece + b"\n  ]\n}\n")


def _not_ended() -> Conflict:
    return Conflict("not_ended", _("The batch has not ended. Its provenance is there once it has."))


def _head(batch: Batch, reader: Submitter) -> Json:
    recipe = batch.plan.recipe
    return {
        "format": FORMAT,
        "batch": {
            "id": batch.pk,
            "name": batch.name,
            "owner": batch.submitter.username,
            "state": batch.state,
            "created_at": batch.created_at,
            "finished_at": batch.finished_at,
        },
        "app": None if batch.version.app.is_script else _app(batch.version),
        "command": recipe.command or None,
        "pipeline": recipe.graph and describing.as_keys(recipe.graph),
        "params": recipe.params,
        "files": _files(recipe.files),
        "outputs": recipe.outputs,
        "needs": _needs(batch),
        "environment": records.exported(batch),
        "datasets": using.described(batch),
        "steps": _steps(batch, reader),
    }


def _app(version: AppVersion) -> Json:
    def described(program: Program) -> Json:
        return {"command": program.command, "files": _files(program.files)}

    definition = version.definition
    programs = ({ANY: definition.default} if definition.default else {}) | definition.platforms
    return {
        "name": version.app.name,
        "version": version.number,
        "digest": version.digest,
        "programs": {name: described(programs[name]) for name in sorted(programs)},
        "files": _files(version.files.defer("data")),
    }


def _needs(terms: Batch | Cohort) -> Json:
    """As the keys of a submission, less those that ask for nothing."""
    columns = Cohort.NEEDS if isinstance(terms, Cohort) else NeedsKeys.NAMES
    sources = {key: str(field.source) for key, field in NeedsKeys().fields.items()}
    values = {key: getattr(terms, source) for key, source in sources.items() if source in columns}
    return {key: value for key, value in values.items() if value}


def _steps(batch: Batch, reader: Submitter) -> list[Json]:
    """Oldest first, and only as far back as the reader may see."""
    chain = [link for link in chains.around(batch, reader) if link.number <= batch.pk]
    return [
        {"batch": link.number, "name": link.batch and link.batch.name, "then": later.follows}
        for link, later in pairwise(chain)
    ]


def _jobs(batch: Batch) -> Iterator[Json]:
    shared = set(batch.plan.recipe.files)
    for chunk in jobs.every(batch):
        cohorts = Cohort.objects.in_bulk({job.cohort_id for job in chunk if job.cohort_id})
        needs = {pk: _needs(cohort) for pk, cohort in cohorts.items()}
        for job, left in results.with_accepted_files(chunk):
            inputs = batch.plan.recipe.files_of(job.params, jobs.own_files(job))
            yield {
                **_orders(job),
                "needs": needs.get(job.cohort_id or 0),
                "inputs": _files(file for file in inputs if file not in shared),
                **_outcome(job, [placed.output for placed in left]),
            }


def _orders(job: Job) -> Json:
    params = job.batch.plan.recipe.params_of(job.params)
    return {
        "name": job.name,
        "params": dict(sorted(params.items())),
        "command": jobs.command_of(job),
    }


def _outcome(job: Job, left: list[Output]) -> Json:
    attempt, programs = job.last_attempt, job.batch.version.definition.platforms
    target = attempt and (attempt.target or attempt.host.platform)
    printed = (file.sha256 for file in left if file.kind == OutputKind.STDOUT)
    return {
        "state": job.state,
        "host": attempt and attempt.host.name,
        "platform": attempt and attempt.host.platform,
        "program": target and (target if target in programs else ANY),
        "exit_code": attempt and attempt.exit_code,
        "outputs": _files(file for file in left if file.kind == OutputKind.OUTPUT),
        "stdout_sha256": next(printed, None),
    }


def _files(files: Iterable[FileRef | AppFile | Output]) -> list[Json]:
    return [
        {"name": file.name, "sha256": file.sha256, "size": file.size, "executable": file.executable}
        for file in sorted(files, key=lambda file: file.name)
    ]
