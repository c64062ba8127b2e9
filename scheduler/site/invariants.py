"""What must always be true. Every scenario test ends here, and operators run it as ``verify``.

Building these querysets takes far longer than running them, so most are compiled only once.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from django.core.exceptions import ObjectDoesNotExist
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Count, F, Q, QuerySet

from scheduler.apps.models import AppFile
from scheduler.batches.models import Batch, BatchFile, BatchState, Job, JobState
from scheduler.database.prepared import prepared
from scheduler.database.sets import walk
from scheduler.database.tallies import Figures, Rows, Total, tally
from scheduler.datasets import invariants as datasets
from scheduler.datasets.models import DatasetVersion
from scheduler.dispatch.models import (
    UNDECIDED,
    WITH_OUTPUTS,
    Attempt,
    AttemptState,
    CheckpointFile,
    LivePiece,
    Output,
    OutputKind,
)
from scheduler.errors import NotFound
from scheduler.files.inputs import unheld
from scheduler.files.models import Content, InputFile, Upload, storage_name
from scheduler.files.staging import Checksums
from scheduler.packages import results, zips
from scheduler.packages.models import Package, PackageFile
from scheduler.pipelines import invariants as pipelines
from scheduler.relays import invariants as relays
from scheduler.steps import invariants as steps
from scheduler.submitters import usage
from scheduler.submitters.models import Ledger, Submitter


def violations(*, read_files: bool = False) -> list[str]:
    """Each broken rule, in a sentence for an operator. ``read_files`` checks every checksum too."""
    found: list[str] = []
    for pk in list(Batch.objects.visible().values_list("pk", flat=True)):
        with transaction.atomic():  # Under each one's lock, so a running site can be checked.
            if batch := Batch.objects.visible().locked().filter(pk=pk).first():
                checks = (_counters, _attempts, _verdicts, _checkpoints, _produced, _packages)
                every = (*checks, steps.violations, pipelines.violations)
                found += [f"Batch {pk}: {fault}" for check in every for fault in check(batch)]
    for pk in list(Ledger.objects.values_list("pk", flat=True)):
        with transaction.atomic():
            ledger = Ledger.objects.select_for_update().get(pk=pk)
            found += [f"Submitter {ledger.submitter}: {fault}" for fault in _ledger(ledger)]
    found += relays.violations()
    found += _contents(read_files)
    # A zip is made of rows and files, so it is only worth measuring if they are sound.
    return found or list(_package_sizes() if read_files else [])


def _differs(what: str, recorded: object, actual: object) -> Iterator[str]:
    if recorded != actual:
        yield f"{what} is recorded as {recorded}, but is {actual}."


def _any(strays: dict[str, int]) -> Iterator[str]:
    return (f"{count} {what}." for what, count in strays.items() if count)


@prepared
def _job_states(batch: int) -> QuerySet[Job, tuple[str, int]]:
    return Job.objects.filter(batch=batch).values_list("state").annotate(Count("pk"))


def _with_result(batch: int) -> QuerySet[Job]:
    accepted = {"accepted__state": AttemptState.ACCEPTED, "accepted__job": F("pk")}
    return Job.objects.filter(batch=batch, **accepted)


def _with_checkpoint(batch: int) -> QuerySet[Job]:
    saved = CheckpointFile.objects.filter(job__batch=batch, sender=None)
    has_one = Q(stored_checkpoint__isnull=False) | Q(pk__in=saved.values("job"))
    return Job.objects.filter(has_one, batch=batch)


@tally(Batch)
def _job_figures(batch: int) -> Figures:
    jobs = Job.objects.filter(batch=batch)
    return {
        "unprepared": Rows(jobs.filter(state=JobState.WAITING, needs_hook=True)),
        "accepted": Rows(_with_result(batch)),
        "ended": Rows(jobs.exclude(sequence=None).distinct(), "sequence"),
    }


def _counters(batch: Batch) -> Iterator[str]:
    states = Counter(dict(_job_states(batch.pk)))
    yield from _differs("The number of job rows", batch.cursor, states.total())
    states[batch.state_without_row] += batch.total - batch.cursor
    for state in JobState.values:
        yield from _differs(f"The number of {state} jobs", batch.counts[state], states[state])
    jobs = _job_figures(batch.pk)
    yield from _differs("The number of unprepared jobs", batch.unprepared, jobs["unprepared"])
    yield from _differs("The number of accepted results", batch.succeeded, jobs["accepted"])
    yield from _differs("The number of ended jobs", batch.succeeded + batch.failed, jobs["ended"])
    if batch.on_trial:
        yield from _differs("The number of jobs on trial", batch.trial, batch.cursor)
        yield from _differs("Awaiting a word", batch.paused_itself, batch.trial_is_over)
    if batch.only_held_left:
        yield from _differs("Awaiting a word", batch.paused_itself, True)
    if batch.grows:
        yield from _differs("The total", batch.total, batch.cursor)
    elif batch.closed:
        may_grow = "split" in batch.version.definition.hooks
        pieces = batch.jobs.filter(index__gte=batch.plan.recipe.total).count() if may_grow else 0
        yield from _differs("The total", batch.total, batch.plan.recipe.total + pieces)
    if batch.closed:
        yield from _differs("Having ended", batch.has_ended, batch.done == batch.total)


@tally(Batch)
def _strays_of_attempts(batch: int) -> Figures:
    # Asked job by job, SQLite would go through every running attempt for each.
    live = Q(pk__in=Attempt.objects.filter(state=AttemptState.RUNNING).values("job"))
    live |= Q(pk__in=Attempt.objects.awaiting_check().values("job"))
    jobs = Job.objects.filter(batch=batch)
    running, succeeded = {"state": JobState.RUNNING}, {"state": JobState.SUCCEEDED}
    sound = jobs.exclude(state__in=[JobState.FAILED, JobState.HELD])
    pieces = LivePiece.objects.filter(attempt__job__batch=batch)
    in_use = {"attempt__state": AttemptState.RUNNING, "attempt__has_live_log": True}
    return {
        "running jobs have no live attempt": Rows(jobs.filter(~live, **running)),
        "jobs that do not run have a live attempt": Rows(jobs.filter(live).exclude(**running)),
        "unsuccessful jobs have a result": Rows(_with_result(batch).exclude(**succeeded)),
        "jobs that did not fail have a cause": Rows(sound.exclude(cause="")),
        "held jobs have no cause": Rows(jobs.filter(state=JobState.HELD, cause="")),
        "pieces of live log were left behind": Rows(pieces.exclude(**in_use)),
    }


def _attempts(batch: Batch) -> Iterator[str]:
    return _any(_strays_of_attempts(batch.pk))


@tally(Batch)
def _strays_of_verdicts(batch: int) -> Figures:
    attempts = Attempt.objects.filter(job__batch=batch)
    over = attempts.filter(job__state__in=[JobState.SUCCEEDED, JobState.CANCELLED])
    agreed = attempts.filter(state=AttemptState.AGREED)
    alone = agreed.exclude(job__accepted__answer=F("answer"))
    kept = Output.objects.filter(attempt__job__batch=batch, kind=OutputKind.OUTPUT)
    return {
        "results of ended jobs have no verdict": Rows(over.filter(state__in=UNDECIDED)),
        "results agreed with no accepted one": Rows(alone),
        "outputs were left behind": Rows(kept.exclude(attempt__state__in=WITH_OUTPUTS)),
    }


def _verdicts(batch: Batch) -> Iterator[str]:
    if batch.checked:
        yield from _any(_strays_of_verdicts(batch.pk))


@tally(Batch)
def _checkpoint_figures(batch: int) -> Figures:
    sent_ahead = CheckpointFile.objects.filter(job__batch=batch).exclude(sender=None)
    jobs = _with_checkpoint(batch)
    return {
        "left": Rows(sent_ahead.exclude(sender__state=AttemptState.RUNNING)),
        "jobs": Rows(jobs),
        "ended": Rows(jobs.filter(state__in=[JobState.SUCCEEDED, JobState.CANCELLED])),
    }


def _checkpoints(batch: Batch) -> Iterator[str]:
    counts = _checkpoint_figures(batch.pk)
    over = counts["jobs" if batch.state == BatchState.CANCELLED else "ended"]
    yield from _any(
        {"checkpoint files were left behind": counts["left"], "ended jobs have a checkpoint": over}
    )
    if not counts["jobs"]:
        return
    for job in chain.from_iterable(walk(_with_checkpoint(batch.pk))):
        named = job.checkpoint.files if job.checkpoint else []
        saved = CheckpointFile.objects.filter(job=job, sender=None)
        stored = saved.values_list("name", "sha256", "size")
        if sorted(stored) != sorted((file.name, file.sha256, file.size) for file in named):
            yield f"The checkpoint of job {job} is not whole."


@tally(Batch)
def _bytes_of_batch(batch: int) -> Figures:
    outputs, kind = Output.objects.filter(attempt__job__batch=batch), OutputKind.OUTPUT
    return {
        "outputs": Total(outputs.filter(kind=kind), "size"),
        "logs": Total(outputs.exclude(kind=kind), "size"),
        "checkpoints": Total(CheckpointFile.objects.filter(job__batch=batch), "size"),
        "packages": Total(PackageFile.objects.filter(package__batch=batch, charged=True), "size"),
    }


def _produced(batch: Batch) -> Iterator[str]:
    sizes = _bytes_of_batch(batch.pk)
    outputs = sizes["outputs"] + sizes["checkpoints"]
    yield from _differs("The outputs' size", batch.output_bytes, outputs)
    yield from _differs("The logs' size", batch.log_bytes, sizes["logs"])
    yield from _differs("The packages' size", batch.package_bytes, sizes["packages"])


def _packages(batch: Batch) -> Iterator[str]:
    packaged, last = 0, 0
    for package in batch.packages.all():
        span = results.ended(batch, after=package.after, through=package.through)
        held = span.exclude(accepted=None).count()
        yield from _differs(f"The number of jobs in package {package.number}", package.jobs, held)
        if package.after < last:
            yield f"Package {package.number} overlaps the one before."
        packaged, last = packaged + held, package.through
    due = results.ended(batch, through=batch.packaged).exclude(accepted=None).count()
    yield from _differs("The number of packaged results", due, packaged)


@tally(Submitter)
def _bytes_of_submitter(submitter: int) -> Figures:
    return {
        "inputs": Total(InputFile.objects.filter(submitter=submitter), "size"),
        "reserved": Total(Upload.objects.filter(submitter=submitter), "reserved_bytes"),
    }


@tally(Submitter)
def _strays_of_inputs(submitter: int) -> Figures:
    holds = BatchFile.objects.filter(batch__submitter=submitter)
    return {
        "input files have no holder": Rows(unheld().filter(submitter=submitter)),
        "holds are on others' files": Rows(holds.exclude(file__submitter=submitter)),
    }


def _ledger(ledger: Ledger) -> Iterator[str]:
    submitter = ledger.submitter
    sizes = _bytes_of_submitter(submitter.pk)
    produced = sum(batch.produced_bytes for batch in submitter.batches.all())
    itemised = sum(item.bytes for item in usage.itemise(submitter))
    yield from _differs("The bytes stored", ledger.stored_bytes, sizes["inputs"] + produced)
    yield from _differs("The bytes reserved", ledger.reserved_bytes, sizes["reserved"])
    yield from _differs("The sum of the usage rows", itemised, ledger.used_bytes)
    yield from _any(_strays_of_inputs(submitter.pk))
    yield from datasets.violations(submitter)


def _package_sizes() -> Iterator[str]:
    packages = Package.objects.filter(batch__purge_at=None)
    for package in chain.from_iterable(walk(packages)):
        with suppress(NotFound, ObjectDoesNotExist):  # Deleted meanwhile.
            size = sum(map(len, zips.of_package(package)))
            yield from _differs(f"The size of {package}", package.size, size)


def _contents(read_files: bool) -> Iterator[str]:
    for model in (InputFile, AppFile, Output, CheckpointFile, PackageFile, DatasetVersion):
        rows = model._default_manager.all()
        for content in chain.from_iterable(walk(rows if read_files else rows.exclude(blob=None))):
            fault = _content_fault(content, read_files)
            if fault and rows.filter(pk=content.pk).exists():
                yield f"{model.__name__} {content.pk} ({content.sha256}) {fault}."


def _content_fault(content: Content, read: bool) -> str:
    if content.blob_id:
        name = storage_name(content.blob_id)
        if not default_storage.exists(name) or default_storage.size(name) != content.size:
            return "is missing from storage, or has the wrong size"
    if read and any(
        getattr(content, k) != v for k, v in Checksums(content.chunks()).fields().items()
    ):
        return "does not match its checksums"
    return ""
