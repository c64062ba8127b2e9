"""What the end of an attempt means for its job."""

from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import Job, JobState
from scheduler.dispatch import accounting, attempts
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.reasons import Reason, because

MAX_FAILURES = 3
MAX_LOSSES = 10
"""A host that vanishes is not the job's fault, unless that keeps happening."""


def _move(books: Books, attempt: Attempt, how: Move, reason: Reason | None = None) -> None:
    attempts.move(attempt, how, books.now, reason)
    books.changed(attempt)


def succeed(books: Books, attempt: Attempt) -> None:
    """The first success is accepted, and the job's other attempts are stopped."""
    _move(books, attempt, Move.REPORT)
    _move(books, attempt, Move.ACCEPT)
    attempt.job.accepted_id = attempt.id
    move_job(attempt.job, JobMove.SUCCEED)
    work = accounting.succeeded(books, attempt)
    for other in books.live_attempts(attempt.job):
        _move(books, other, Move.CANCEL, because("superseded"))
        accounting.overtaken(books, other, work)
        books.has_news = True


def fail(books: Books, attempt: Attempt, reason: Reason, *, final: bool = False) -> None:
    """With ``final``, another try would only do the same at the same cost."""
    job = attempt.job
    _move(books, attempt, Move.FAIL, reason)
    accounting.failed(books, attempt)
    books.failed.append(attempt)
    job.failures += 1
    give_up = reason if final or job.failures >= MAX_FAILURES else None
    _carry_on(books, job, give_up, attempt.error_line)


def lose(books: Books, attempt: Attempt, how: Move, reason: Reason) -> None:
    job = attempt.job
    _move(books, attempt, how, reason)
    accounting.lost(attempt)
    job.losses += 1
    too_many = job.losses >= MAX_LOSSES
    _carry_on(books, job, because("too_many_losses", count=job.losses) if too_many else None)


def take_back(books: Books, attempt: Attempt) -> None:
    _move(books, attempt, Move.RETURN)
    _carry_on(books, attempt.job, None)


def can_revive(attempt: Attempt) -> bool:
    unfinished = attempt.job.state in (JobState.WAITING, JobState.RUNNING)
    return attempt.state == AttemptState.LOST and unfinished


def revive(books: Books, attempt: Attempt) -> None:
    """Its host was only out of touch, so the work that it did still counts."""
    job = attempt.job
    _move(books, attempt, Move.REVIVE)
    job.losses = max(job.losses - 1, 0)
    if job.state == JobState.WAITING:
        move_job(job, JobMove.START)


def _carry_on(books: Books, job: Job, give_up: Reason | None, line: str = "") -> None:
    if books.live_attempts(job):
        return
    if give_up:
        move_job(job, JobMove.FAIL, give_up, line)
    else:
        move_job(job, JobMove.REQUEUE)
        books.has_news = True
