"""Attempts as a host needs them: command, files, and the bytes of the small ones."""

import math
from collections import defaultdict
from datetime import datetime

from django.db.models import Q

from batchyard import wire
from scheduler.apps.models import AppFile
from scheduler.batches import jobs
from scheduler.batches.models import Job
from scheduler.datasets import using
from scheduler.dispatch import checkpoints, overruns
from scheduler.dispatch.models import Attempt
from scheduler.files.models import InputFile
from scheduler.files.refs import FileRef
from scheduler.pipelines import ports
from scheduler.policy.rules import Rules
from scheduler.site.models import SiteSettings
from scheduler.steps import loans

MAX_INLINE_FILES = 10_000


def inputs_of(job: Job) -> list[FileRef]:
    """The submitter's files."""
    return job.batch.plan.recipe.files_of(job.params, jobs.own_files(job))


def files_of(attempt: Attempt) -> list[FileRef]:
    files = [*attempt.program.files, *inputs_of(attempt.job)]
    return list({file.name: file for file in files}.values())


def describe(attempts: list[Attempt], site: SiteSettings, now: datetime) -> list[wire.Assignment]:
    return [_assignment(attempt, site, now) for attempt in attempts]


def _assignment(attempt: Attempt, site: SiteSettings, now: datetime) -> wire.Assignment:
    job, batch, terms = attempt.job, attempt.job.batch, attempt.job.terms
    graph = batch.plan.recipe.graph
    return wire.Assignment(
        attempt=attempt.key,
        batch=batch.pk,
        job=job.name,
        command=batch.plan.recipe.command_of(job.params, attempt.program, jobs.own_files(job)),
        files=_on_wire(files_of(attempt)),
        outputs=batch.plan.recipe.outputs_of(job.params),
        cpus=terms.cpus,
        memory_bytes=terms.memory_bytes,
        max_output_bytes=batch.plan.recipe.output_limit(site.max_output_bytes),
        max_log_bytes=site.max_log_bytes,
        deadline_seconds=None if graph else attempt.seconds_left(now),
        urgent=attempt.is_copy,
        optional=batch.plan.recipe.optional_outputs,
        disk_bytes=terms.disk_bytes,
        gpus=terms.gpus,
        own_command=batch.own_command,
        network=batch.network,
        warm=batch.warm,
        image=batch.image,
        vm=batch.vm,
        datasets=using.on_wire(batch.plan.recipe.datasets),
        environment=batch.environment_id or "",
        limits=overruns.limits_of(terms, site.rules),
        resuming=_resuming(attempt, site.rules) if batch.is_resumable else None,
        part=ports.part_of(graph, job.index) if graph else None,
    )


def _on_wire(files: list[FileRef]) -> list[wire.InputFile]:
    return [wire.InputFile(f.name, f.sha256, f.size, f.executable) for f in files]


def _resuming(attempt: Attempt, rules: Rules) -> wire.Resuming:
    """Whether a job is to be split is decided when it saves."""
    split_after = attempt.job.batch.version.definition.split_after_seconds or math.inf
    return wire.Resuming(
        patterns=checkpoints.patterns_of(attempt.job),
        every_seconds=min(rules.checkpoint_seconds, split_after),
        files=_on_wire(checkpoints.files_for(attempt)),
    )


def small_contents(attempts: list[Attempt], work: list[wire.Assignment]) -> dict[str, bytes]:
    """As many of the small inputs as may ride in one reply."""
    sizes: dict[str, int] = {}
    owned: dict[int, set[str]] = defaultdict(set)
    wanted: list[tuple[Job, str]] = []
    room = wire.INLINE_TOTAL_BYTES
    for attempt, assignment in zip(attempts, work, strict=True):
        for file in assignment.files:
            fits = file.size < wire.INLINE_BYTES and file.size <= room
            if fits and file.sha256 not in sizes and len(sizes) < MAX_INLINE_FILES:
                sizes[file.sha256] = file.size
                owned[attempt.job.batch.submitter_id].add(file.sha256)
                wanted.append((attempt.job, file.sha256))
                room -= file.size
    if not sizes:
        return {}
    theirs = Q(*(Q(submitter=pk, sha256__in=h) for pk, h in owned.items()), _connector=Q.OR)
    versions = {attempt.job.batch.version_id for attempt in attempts}
    inputs = InputFile.objects.filter(theirs).values_list("sha256", "data")
    apps = AppFile.objects.filter(version__in=versions, sha256__in=sizes)
    rows = inputs.union(apps.values_list("sha256", "data"), all=True)
    found = loans.lent("data", wanted) | dict(rows)
    return {sha256: bytes(data or b"") for sha256, data in found.items()}
