"""What becomes of a job when one of its attempts has ended, or has had its verdict."""

from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import MAX_FAILURES, Job
from scheduler.dispatch import accounting
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt
from scheduler.policy import trust
from scheduler.reasons import Reason, because
from scheduler.trust.tally import Tally


def accept(books: Books, attempt: Attempt, work: float) -> None:
    """The job succeeds, and its other attempts are stopped."""
    books.move(attempt, Move.ACCEPT)
    attempt.job.accepted_id = attempt.id
    move_job(attempt.job, JobMove.SUCCEED)
    for other in books.live_attempts(attempt.job):
        books.move(other, Move.CANCEL, because("superseded"))
        accounting.overtaken(books, other, work)
        books.has_news = True


def spend_try(books: Books, attempt: Attempt, *, final: bool = False) -> None:
    job = attempt.job
    books.failed.append(attempt)
    job.failures += 1
    tries = job.cohort.tries if job.cohort else MAX_FAILURES
    give_up = attempt.reason if final or job.failures >= tries else None
    carry_on(books, job, give_up, attempt.error_line)


def carry_on(
    books: Books,
    job: Job,
    give_up: Reason | None = None,
    line: str = "",
    how: JobMove = JobMove.FAIL,
) -> None:
    """Once nothing more is expected of the job's attempts, it waits for another, or gives up."""
    if job.batch.checked:
        results = Tally(books.attempts_of(job))
        enough = len(results.answered) + job.rejections >= job.batch.quorum + trust.SPARE_RESULTS
        _ask_for_more(books, job, 0 if give_up or enough else results.lacking(job.batch.quorum))
        if results.expected:
            return
        if enough:
            give_up, line, how = _without_agreement(books, job, results), "", JobMove.FAIL
    elif books.live_attempts(job):
        return
    if give_up:
        move_job(job, how, give_up, line)
    else:
        move_job(job, JobMove.REQUEUE)
        books.has_news = True


def _ask_for_more(books: Books, job: Job, lacking: int) -> None:
    books.has_news |= lacking > job.lacking
    job.lacking = lacking


def _without_agreement(books: Books, job: Job, results: Tally) -> Reason | None:
    """The results are kept for the submitter to look at, and a retry starts without them."""
    for attempt in results.answered:
        books.move(attempt, Move.LEAVE_OPEN)
    if len(results.answered) < job.batch.quorum:
        return results.invalid[-1].reason
    reason = because("no_agreement", results=len(results.answered), quorum=job.batch.quorum)
    for attempt in results.answered:
        attempt.reason = reason
    books.failed += results.answered
    return reason
