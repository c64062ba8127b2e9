"""What must always be true. Every scenario test ends here, and operators run it as ``verify``."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from django.core.exceptions import ObjectDoesNotExist
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Count, F, Q, QuerySet, Sum

from scheduler.apps.models import AppFile
from scheduler.batches.models import Batch, BatchFile, BatchState, Job, JobState
from scheduler.database.sets import walk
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
from scheduler.submitters.models import Ledger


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


def _any(what: str, rows: QuerySet) -> Iterator[str]:
    if count := rows.count():
        yield f"{count} {what}."


def _total(rows: QuerySet, field: str = "size") -> int:
    return rows.aggregate(total=Sum(field, default=0))["total"]


def _counters(batch: Batch) -> Iterator[str]:
    states = Counter(dict(batch.jobs.values_list("state").annotate(Count("pk"))))
    yield from _differs("The number of job rows", batch.cursor, states.total())
    states[batch.state_without_row] += batch.total - batch.cursor
    for state in JobState.values:
        yield from _differs(f"The number of {state} jobs", batch.counts[state], states[state])
    unprepared = batch.jobs.filter(state=JobState.WAITING, needs_hook=True).count()
    yield from _differs("The number of unprepared jobs", batch.unprepared, unprepared)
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


def _attempts(batch: Batch) -> Iterator[str]:
    # Asked job by job, SQLite would go through every running attempt for each.
    live = Q(pk__in=Attempt.objects.filter(state=AttemptState.RUNNING).values("job"))
    live |= Q(pk__in=Attempt.objects.awaiting_check().values("job"))
    jobs: QuerySet[Job] = batch.jobs.all()
    running, succeeded = {"state": JobState.RUNNING}, {"state": JobState.SUCCEEDED}
    yield from _any("running jobs have no live attempt", jobs.filter(~live, **running))
    yield from _any(
        "jobs that do not run have a live attempt", jobs.filter(live).exclude(**running)
    )
    with_result = jobs.filter(accepted__state=AttemptState.ACCEPTED, accepted__job=F("pk"))
    yield from _differs("The number of accepted results", batch.succeeded, with_result.count())
    yield from _any("unsuccessful jobs have a result", with_result.exclude(**succeeded))
    sound = jobs.exclude(state__in=[JobState.FAILED, JobState.HELD])
    yield from _any("jobs that did not fail have a cause", sound.exclude(cause=""))
    yield from _any("held jobs have no cause", jobs.filter(state=JobState.HELD, cause=""))
    pieces = LivePiece.objects.filter(attempt__job__batch=batch)
    in_use = {"attempt__state": AttemptState.RUNNING, "attempt__has_live_log": True}
    yield from _any("pieces of live log were left behind", pieces.exclude(**in_use))
    in_sequence = jobs.exclude(sequence=None).values("sequence").distinct().count()
    yield from _differs("The number of ended jobs", batch.succeeded + batch.failed, in_sequence)


def _verdicts(batch: Batch) -> Iterator[str]:
    if not batch.checked:
        return
    attempts = Attempt.objects.filter(job__batch=batch)
    over = attempts.filter(job__state__in=[JobState.SUCCEEDED, JobState.CANCELLED])
    yield from _any("results of ended jobs have no verdict", over.filter(state__in=UNDECIDED))
    agreed = attempts.filter(state=AttemptState.AGREED)
    yield from _any(
        "results agreed with no accepted one", agreed.exclude(job__accepted__answer=F("answer"))
    )
    kept = Output.objects.filter(attempt__job__batch=batch, kind=OutputKind.OUTPUT)
    yield from _any("outputs were left behind", kept.exclude(attempt__state__in=WITH_OUTPUTS))


def _checkpoints(batch: Batch) -> Iterator[str]:
    files = CheckpointFile.objects.filter(job__batch=batch)
    sent_ahead = files.exclude(sender=None)
    yield from _any(
        "checkpoint files were left behind", sent_ahead.exclude(sender__state=AttemptState.RUNNING)
    )
    saved = files.filter(sender=None)
    jobs = batch.jobs.filter(Q(stored_checkpoint__isnull=False) | Q(pk__in=saved.values("job")))
    ended = Q(state__in=[JobState.SUCCEEDED, JobState.CANCELLED])
    over = jobs if batch.state == BatchState.CANCELLED else jobs.filter(ended)
    yield from _any("ended jobs have a checkpoint", over)
    for job in chain.from_iterable(walk(jobs)):
        named = job.checkpoint.files if job.checkpoint else []
        stored = saved.filter(job=job).values_list("name", "sha256", "size")
        if sorted(stored) != sorted((file.name, file.sha256, file.size) for file in named):
            yield f"The checkpoint of job {job} is not whole."


def _produced(batch: Batch) -> Iterator[str]:
    outputs, kind = Output.objects.filter(attempt__job__batch=batch), OutputKind.OUTPUT
    added = PackageFile.objects.filter(package__batch=batch, charged=True)
    saved = _total(CheckpointFile.objects.filter(job__batch=batch))
    size = _total(outputs.filter(kind=kind)) + saved
    yield from _differs("The outputs' size", batch.output_bytes, size)
    yield from _differs("The logs' size", batch.log_bytes, _total(outputs.exclude(kind=kind)))
    yield from _differs("The packages' size", batch.package_bytes, _total(added))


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


def _ledger(ledger: Ledger) -> Iterator[str]:
    submitter = ledger.submitter
    inputs = InputFile.objects.filter(submitter=submitter)
    produced = sum(batch.produced_bytes for batch in submitter.batches.all())
    reserved = _total(Upload.objects.filter(submitter=submitter), "reserved_bytes")
    itemised = sum(item.bytes for item in usage.itemise(submitter))
    yield from _differs("The bytes stored", ledger.stored_bytes, _total(inputs) + produced)
    yield from _differs("The bytes reserved", ledger.reserved_bytes, reserved)
    yield from _differs("The sum of the usage rows", itemised, ledger.used_bytes)
    yield from _any("input files have no holder", unheld().filter(submitter=submitter))
    yield from datasets.violations(submitter)
    holds = BatchFile.objects.filter(batch__submitter=submitter)
    yield from _any("holds are on others' files", holds.exclude(file__submitter=submitter))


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
