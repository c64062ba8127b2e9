"""What the end of an attempt, and the verdict on its result, mean for its job."""

from collections.abc import Iterable

from batchyard import wire
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import Job, JobState
from scheduler.dispatch import accounting, attempts
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.policy import trust
from scheduler.reasons import Reason, because
from scheduler.trust import resting, tally
from scheduler.trust.tally import Tally

MAX_FAILURES = 3
MAX_LOSSES = 10
"""A host that vanishes is not the job's fault, unless that keeps happening."""


def _move(books: Books, attempt: Attempt, how: Move, reason: Reason | None = None) -> None:
    attempts.move(attempt, how, books.now, reason)
    books.changed(attempt)


# How an attempt ends.


def succeed(books: Books, attempt: Attempt, files: Iterable[wire.OutputFile]) -> None:
    """The first success is accepted, unless its app has results checked."""
    _move(books, attempt, Move.REPORT)
    work, batch = accounting.succeeded(books, attempt), attempt.job.batch
    if not batch.checked:
        _accept(books, attempt, work)
        return
    books.load_plans([batch.pk])
    if tally.needs_hooks(definition := batch.version.definition):
        books.to_check.add(batch.pk)
        attempt.host.record = attempt.host.record.watching(attempt.job_id)
    else:
        outputs = {file.name: file.sha256 for file in files if file.kind == wire.FileKind.OUTPUT}
        count(books, attempt, tally.digest(outputs, definition))


def fail(books: Books, attempt: Attempt, reason: Reason, *, final: bool = False) -> None:
    """With ``final``, another try would do the same. A quorum takes no one host's word for that."""
    _move(books, attempt, Move.FAIL, reason)
    accounting.failed(books, attempt)
    attempt.host.record = attempt.host.record.after_failure(attempt.job_id)
    _spend_try(books, attempt, final=final and attempt.job.batch.quorum == 1)


def lose(books: Books, attempt: Attempt, how: Move, reason: Reason) -> None:
    job = attempt.job
    _move(books, attempt, how, reason)
    accounting.lost(attempt)
    if resting.went_wrong(attempt):
        attempt.host.record = attempt.host.record.after_failure(job.id)
    job.losses += 1
    too_many = job.losses >= MAX_LOSSES
    _carry_on(books, job, because("too_many_losses", count=job.losses) if too_many else None)


def take_back(books: Books, attempt: Attempt) -> None:
    _move(books, attempt, Move.RETURN)
    _carry_on(books, attempt.job)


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
    _carry_on(books, job)


# The verdicts on a reported result, which is that of `Books.host`.


def count(books: Books, attempt: Attempt, answer: str) -> None:
    """Count a valid result towards its job's quorum. It matches those with the same answer."""
    job, batch = attempt.job, attempt.job.batch
    attempt.answer = answer
    books.changed(attempt)
    results = Tally(books.attempts_of(job))
    if agreeing := results.agreeing(batch.quorum):
        _conclude(books, results, agreeing, confirmed=True)
    elif results.is_alone(attempt) and books.records.waives_check(batch.app_id):
        _conclude(books, results, [attempt], confirmed=False)
    else:
        _carry_on(books, job)


def reject(books: Books, attempt: Attempt, reason: Reason) -> None:
    _move(books, attempt, Move.REJECT, reason)
    books.records.doubt(attempt)
    books.failed.append(attempt)
    attempt.job.rejections += 1
    _carry_on(books, attempt.job)


def set_aside(books: Books, attempt: Attempt, reason: Reason, along_with: int | None) -> None:
    """A hook crashed on this result, or on it and another. They are kept, and nobody is blamed."""
    for each in books.attempts_of(attempt.job):
        if each.pk in (attempt.pk, along_with):
            _move(books, each, Move.SET_ASIDE, reason)
    _spend_try(books, attempt)


# What becomes of the job.


def _accept(books: Books, attempt: Attempt, work: float) -> None:
    """The job's other attempts are stopped."""
    _move(books, attempt, Move.ACCEPT)
    attempt.job.accepted_id = attempt.id
    move_job(attempt.job, JobMove.SUCCEED)
    for other in books.live_attempts(attempt.job):
        _move(books, other, Move.CANCEL, because("superseded"))
        accounting.overtaken(books, other, work)
        books.has_news = True


def _conclude(books: Books, results: Tally, agreeing: list[Attempt], *, confirmed: bool) -> None:
    """Those that agree all earn the least that any of them claims."""
    accepted, job = agreeing[0], agreeing[0].job
    work = min(accounting.credit(attempt, books.now) for attempt in agreeing)
    job.lacking = 0
    _accept(books, accepted, work)
    for attempt in agreeing:
        books.records.right(attempt, work, confirmed=confirmed and job.batch.quorum > 1)
    for attempt in results.invalid:
        books.records.wrong(attempt)
    for attempt in (a for a in books.attempts_of(job) if a.state == AttemptState.REPORTED):
        if attempt in agreeing:
            _move(books, attempt, Move.AGREE)
        elif attempt.answer and attempt.host_class == accepted.host_class:
            _move(books, attempt, Move.DISAGREE, because("result_differs"))
            books.records.wrong(attempt)
        else:
            _move(books, attempt, Move.CANCEL, because("superseded"))


def _spend_try(books: Books, attempt: Attempt, *, final: bool = False) -> None:
    job = attempt.job
    books.failed.append(attempt)
    job.failures += 1
    give_up = attempt.reason if final or job.failures >= MAX_FAILURES else None
    _carry_on(books, job, give_up, attempt.error_line)


def _carry_on(books: Books, job: Job, give_up: Reason | None = None, line: str = "") -> None:
    if job.batch.checked:
        results = Tally(books.attempts_of(job))
        enough = len(results.answered) + job.rejections >= job.batch.quorum + trust.SPARE_RESULTS
        _ask_for_more(books, job, 0 if give_up or enough else results.lacking(job.batch.quorum))
        if results.expected:
            return
        if enough:
            give_up, line = _without_agreement(books, job, results), ""
    elif books.live_attempts(job):
        return
    if give_up:
        move_job(job, JobMove.FAIL, give_up, line)
    else:
        move_job(job, JobMove.REQUEUE)
        books.has_news = True


def _ask_for_more(books: Books, job: Job, lacking: int) -> None:
    books.has_news |= lacking > job.lacking
    job.lacking = lacking


def _without_agreement(books: Books, job: Job, results: Tally) -> Reason | None:
    """The results are kept for the submitter to look at, and a retry starts without them."""
    if len(results.answered) < max(job.batch.quorum, 2):
        reason = results.invalid[-1].reason
    else:
        reason = because("no_agreement", results=len(results.answered), quorum=job.batch.quorum)
    for attempt in results.answered:
        _move(books, attempt, Move.LEAVE_OPEN, reason)
    books.failed += results.answered
    return reason
