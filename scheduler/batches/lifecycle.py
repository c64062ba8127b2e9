"""Every legal move of a batch and of a job. Callers hold the batch's lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum, auto
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.batches import arrivals, causes, jobs
from scheduler.batches.models import Batch, BatchState, Job, JobState
from scheduler.dispatch import news
from scheduler.errors import Conflict, NotFound
from scheduler.hosts import holders
from scheduler.policy import priorities
from scheduler.reasons import Reason, because
from scheduler.regulation.models import Regulation
from scheduler.site import background
from scheduler.steps import waking
from scheduler.submitters import notices, quota
from scheduler.submitters.models import Notice, Submitter


class BatchMove(StrEnum):
    START = auto()
    REJECT = auto()
    PAUSE = auto()
    RESUME = auto()
    FINISH = auto()
    REOPEN = auto()
    CANCEL = auto()


class JobMove(StrEnum):
    START = auto()
    SUCCEED = auto()
    FAIL = auto()
    HOLD = auto()
    REQUEUE = auto()
    RETRY = auto()
    RECHECK = auto()
    CANCEL = auto()


BATCH_TRANSITIONS = {
    (BatchState.PREPARING, BatchMove.START): BatchState.ACTIVE,
    (BatchState.PREPARING, BatchMove.REJECT): BatchState.REJECTED,
    (BatchState.PREPARING, BatchMove.CANCEL): BatchState.CANCELLED,
    (BatchState.ACTIVE, BatchMove.PAUSE): BatchState.PAUSED,
    (BatchState.ACTIVE, BatchMove.FINISH): BatchState.FINISHED,
    (BatchState.ACTIVE, BatchMove.CANCEL): BatchState.CANCELLED,
    (BatchState.PAUSED, BatchMove.RESUME): BatchState.ACTIVE,
    (BatchState.PAUSED, BatchMove.FINISH): BatchState.FINISHED,
    (BatchState.PAUSED, BatchMove.CANCEL): BatchState.CANCELLED,
    (BatchState.FINISHED, BatchMove.REOPEN): BatchState.ACTIVE,
}

JOB_TRANSITIONS: dict[tuple[str, JobMove], JobState] = {
    (JobState.WAITING, JobMove.START): JobState.RUNNING,
    (JobState.WAITING, JobMove.FAIL): JobState.FAILED,  # In prepare_job.
    (JobState.WAITING, JobMove.CANCEL): JobState.CANCELLED,
    (JobState.RUNNING, JobMove.SUCCEED): JobState.SUCCEEDED,
    (JobState.RUNNING, JobMove.FAIL): JobState.FAILED,
    (JobState.RUNNING, JobMove.HOLD): JobState.HELD,
    (JobState.RUNNING, JobMove.REQUEUE): JobState.WAITING,
    (JobState.RUNNING, JobMove.CANCEL): JobState.CANCELLED,
    (JobState.FAILED, JobMove.RETRY): JobState.WAITING,
    (JobState.FAILED, JobMove.RECHECK): JobState.RUNNING,
    (JobState.HELD, JobMove.RETRY): JobState.WAITING,
    (JobState.HELD, JobMove.CANCEL): JobState.CANCELLED,
}


def gone() -> NotFound:
    return NotFound("not_found", _("The batch has been deleted."))


def wrong_state(batch: Batch) -> Conflict:
    text = _("That cannot be done to a batch that is %(state)s.")
    return Conflict("wrong_state", text, state=batch.get_state_display())


def lock(batch: Batch) -> None:
    """Lock a batch until the transaction ends, and bring this instance up to date."""
    try:
        batch.refresh_from_db(from_queryset=Batch.objects.visible().locked())
    except Batch.DoesNotExist:
        raise gone() from None


@contextmanager
def changing(batch: Batch) -> Iterator[None]:
    """Lock a batch for the block, then settle it, and save it."""
    with transaction.atomic():
        lock(batch)
        yield
        settle(batch)
        batch.save()


def record(
    batch: Batch, reason: Reason, *, actor: Submitter | None = None, traceback: str = ""
) -> None:
    batch.events.create(reason=reason, actor=actor, traceback=traceback)


def record_traceback(batch: Batch, reason: Reason, traceback: str) -> None:
    """Keep a few for admins: a hook that fails on every job would otherwise fill the history."""
    if traceback and batch.events.exclude(traceback="").count() < 20:
        record(batch, reason, traceback=traceback)


def can(batch: Batch, move: BatchMove) -> bool:
    return (BatchState(batch.state), move) in BATCH_TRANSITIONS


def move_batch(batch: Batch, move: BatchMove, *, actor: Submitter | None = None) -> None:
    if not can(batch, move):
        raise wrong_state(batch)
    if batch.paused_itself:
        batch.reason = None
    batch.state = BATCH_TRANSITIONS[BatchState(batch.state), move]
    batch.finished_at = timezone.now() if batch.has_ended else None
    batch.expiry_warned_at = None
    record(batch, because(f"batch_{move}"), actor=actor)
    if batch.state == BatchState.ACTIVE:
        offer_work(batch)
    elif batch.state in (BatchState.PAUSED, BatchState.CANCELLED):
        news.announce()  # Hosts have jobs to hand back, or to stop.
    if batch.has_ended and batch.sequence > batch.packaged:
        batch.to_package = batch.sequence
        background.schedule("package", batch.pk)


def arrive(batch: Batch) -> None:
    """Take a place in the queue, as of now."""
    ledger = quota.lock(batch.submitter_id)
    batch.arrival = ledger.clock = priorities.settled(ledger.clock, Regulation.load().outlook)
    ledger.save(update_fields=["clock"])
    if batch.wants:
        batch.held_at = now = timezone.now()
        batch.held_cpus = holders.cpus_ready_for(batch.needs, batch.all_wants, now)


def start(batch: Batch) -> None:
    batch.closed = batch.is_pipeline or not batch.grows  # Parts come only while stages run.
    arrive(batch)
    if 0 < batch.trial < batch.total:
        batch.on_trial, batch.held = True, batch.total - batch.trial
        jobs.add_window(batch)
    move_batch(batch, BatchMove.START)


def end_trial(batch: Batch) -> None:
    """Stop holding the jobs beyond the sample."""
    if batch.on_trial:
        batch.on_trial, batch.held = False, batch.held - (batch.total - batch.trial)


def pause_itself(batch: Batch, reason: Reason) -> None:
    if batch.state != BatchState.PAUSED:
        move_batch(batch, BatchMove.PAUSE)
    batch.reason = reason
    record(batch, reason)
    code = Notice.Code.BATCH_PAUSED
    notices.tell(batch.submitter_id, code, batch=batch.pk, name=batch.name, reason=reason)


def offer_work(batch: Batch) -> None:
    """Wake whoever takes up waiting jobs."""
    news.announce()
    background.schedule("regulate")
    if batch.hooks_jobs:
        background.schedule("prepare_jobs", batch.pk)


def settle(batch: Batch) -> None:
    """Pause a batch that cannot go on without its submitter, and finish one that is done."""
    arrivals.announce(batch)
    if (batch.trial_is_over or batch.only_held_left) and not batch.paused_itself:
        pause_itself(batch, _why_it_stands(batch))
    elif batch.closed and batch.done == batch.total and can(batch, BatchMove.FINISH):
        move_batch(batch, BatchMove.FINISH)
        notices.tell(
            batch.submitter_id,
            Notice.Code.BATCH_FINISHED,
            batch=batch.pk,
            name=batch.name,
            succeeded=batch.succeeded,
            failed=batch.failed,
        )
    if batch.has_steps:
        waking.nudge_steps_of(batch)


def _why_it_stands(batch: Batch) -> Reason:
    if batch.held_rows:
        job = batch.jobs.filter(state=JobState.HELD).earliest("index")
        code = "trial_held" if batch.on_trial else "jobs_held"
        return because(code, cause=job.reason, job=job.name)
    code = "trial_failed" if batch.failed else "trial_passed"
    return because(code, count=batch.failed or batch.trial)


def _count(batch: Batch, before: str, after: str, count: int) -> None:
    for state, change in ((before, -count), (after, count)):
        if state != JobState.WAITING:
            setattr(batch, state, getattr(batch, state) + change)


def move_job(job: Job, move: JobMove, reason: Reason | None = None, line: str = "") -> None:
    """Move a job in memory, and its batch's counters with it. ``line`` is from its stderr."""
    batch, before = job.batch, job.state
    job.state, job.reason = JOB_TRANSITIONS[before, move], reason
    has_cause = move in (JobMove.FAIL, JobMove.HOLD)
    job.cause = causes.key(reason, line, job) if reason and has_cause else ""
    _count(batch, before, job.state, 1)
    if job.state in (JobState.SUCCEEDED, JobState.FAILED):
        job.sequence = batch.sequence = batch.sequence + 1


def move_all_jobs(batch: Batch, move: JobMove, rows: QuerySet[Job], **changes: Any) -> int:
    """Move those of its rows that can make this move, without loading any. Returns how many."""
    moved = 0
    for (before, allowed), after in JOB_TRANSITIONS.items():
        if allowed == move:
            count = rows.filter(state=before).update(state=after, **changes)
            _count(batch, before, after, count)
            moved += count
    return moved
