"""The ways in which an attempt ends."""

from collections.abc import Iterable

from batchyard import wire
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import JobState
from scheduler.dispatch import accounting, checkpoints, fates, splits
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.reasons import Reason, because
from scheduler.trust import resting, tally, verdicts

MAX_LOSSES = 10
"""A host that vanishes is not the job's fault, unless that keeps happening."""


def succeed(books: Books, attempt: Attempt, files: Iterable[wire.OutputFile]) -> None:
    """The first success is accepted, unless its app has results checked."""
    books.move(attempt, Move.REPORT)
    work, batch = accounting.succeeded(books, attempt), attempt.job.batch
    if not batch.checked:
        fates.accept(books, attempt, work)
        return
    books.load_plans([batch.pk])
    if tally.needs_hooks(definition := batch.version.definition):
        books.to_check.add(batch.pk)
        attempt.host.record = attempt.host.record.watching(attempt.job_id)
    else:
        verdicts.count(books, attempt, tally.digest(files, definition))


def fail(books: Books, attempt: Attempt, reason: Reason, *, final: bool = False) -> None:
    """With ``final``, another try would do the same. A quorum takes no one host's word for that."""
    books.move(attempt, Move.FAIL, reason)
    accounting.failed(books, attempt)
    attempt.host.record = attempt.host.record.after_failure(attempt.job_id)
    fates.spend_try(books, attempt, final=final and attempt.job.batch.quorum == 1)


def lose(books: Books, attempt: Attempt, how: Move, reason: Reason) -> None:
    job = attempt.job
    books.move(attempt, how, reason)
    accounting.lost(attempt)
    if resting.went_wrong(attempt):
        attempt.host.record = attempt.host.record.after_failure(job.id)
    job.losses += not checkpoints.was_saved_by(attempt)
    too_many = job.losses >= MAX_LOSSES
    fates.carry_on(books, job, because("too_many_losses", count=job.losses) if too_many else None)


def move_on(books: Books, attempt: Attempt, reason: Reason, *, split: bool) -> None:
    """It has saved a checkpoint, so its work is kept, and its job may move any number of times."""
    books.move(attempt, Move.INTERRUPT, reason)
    accounting.moved_on(books, attempt)
    if split and splits.is_possible(books, attempt):
        splits.begin(books, attempt)
    else:
        fates.carry_on(books, attempt.job)


def take_back(books: Books, attempt: Attempt) -> None:
    books.move(attempt, Move.RETURN)
    fates.carry_on(books, attempt.job)


def can_revive(attempt: Attempt) -> bool:
    """A stage never runs twice at once, and only its newest attempt can know its last save."""
    job = attempt.job
    if attempt.state != AttemptState.LOST or job.state not in (JobState.WAITING, JobState.RUNNING):
        return False
    return not (job.batch.is_pipeline and job.attempts.filter(pk__gt=attempt.pk).exists())


def revive(books: Books, attempt: Attempt) -> None:
    """Its host was only out of touch, so the work that it did still counts."""
    job = attempt.job
    books.move(attempt, Move.REVIVE)
    job.losses = max(job.losses - (not checkpoints.was_saved_by(attempt)), 0)
    if job.state == JobState.WAITING:
        move_job(job, JobMove.START)
    fates.carry_on(books, job)
