"""The verdicts on a reported result, which is that of `Books.host`."""

from scheduler.dispatch import accounting, fates
from scheduler.dispatch.attempts import Move
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.reasons import Reason, because
from scheduler.trust.tally import Tally


def count(books: Books, attempt: Attempt, answer: str) -> None:
    """Count a valid result towards its job's quorum. It matches those with the same answer."""
    job, batch = attempt.job, attempt.job.batch
    attempt.answer = answer
    books.changed(attempt)
    results = Tally(books.attempts_of(job))
    if agreeing := results.agreeing(batch.quorum):
        _conclude(books, agreeing)
    elif results.is_alone(attempt) and books.records.waives_check(batch.app_id):
        _conclude(books, [attempt])
    else:
        for disputed in results.disputed(attempt.host_class):  # The verdict may never come.
            books.records.doubt(disputed)
        fates.carry_on(books, job)


def reject(books: Books, attempt: Attempt, reason: Reason) -> None:
    books.move(attempt, Move.REJECT, reason)
    books.records.doubt(attempt)
    books.failed.append(attempt)
    attempt.job.rejections += 1
    fates.carry_on(books, attempt.job)


def set_aside(books: Books, attempt: Attempt, reason: Reason, along_with: int | None) -> None:
    """A hook crashed on this result, or on it and another.

    The fault may be the hook's, so they are kept. It may be a host's, so neither stays trusted.
    """
    job = attempt.job
    for each in books.attempts_of(job):
        if each.pk in (attempt.pk, along_with):
            books.move(each, Move.SET_ASIDE, reason)
            books.records.doubt(each)
    if job.batch.has_forgiven(attempt.created_at):  # Else a retry would never get to run the job.
        fates.carry_on(books, job)
    else:
        fates.spend_try(books, attempt)


def _conclude(books: Books, agreeing: list[Attempt]) -> None:
    """Those that agree all earn the least that any of them claims."""
    accepted, job = agreeing[0], agreeing[0].job
    work = min(accounting.credit(attempt, books.now) for attempt in agreeing)
    job.lacking = 0
    fates.accept(books, accepted, work)
    for attempt in books.attempts_of(job):
        if attempt not in agreeing:
            _overrule(books, attempt, accepted)
            continue
        books.records.right(attempt, work, confirmed=len(agreeing) > 1)
        if attempt != accepted:
            books.move(attempt, Move.AGREE)


def _overrule(books: Books, attempt: Attempt, accepted: Attempt) -> None:
    """Let go of a result that is not needed, and hold it against its host if it was wrong."""
    comparable = attempt.answer and attempt.host_class == accepted.host_class
    match attempt.state:
        case AttemptState.REPORTED if comparable:
            books.move(attempt, Move.DISAGREE, because("result_differs"))
        case AttemptState.REPORTED:
            books.move(attempt, Move.CANCEL, because("superseded"))
        case AttemptState.UNCHECKED if (attempt.reason or {}).get("hook") == "validate":
            books.move(attempt, Move.REJECT, attempt.reason)  # The hook works on a sound result.
        case AttemptState.UNCHECKED | AttemptState.UNCONFIRMED:
            books.move(attempt, Move.CANCEL, attempt.reason)
    if attempt.state in (AttemptState.DISAGREED, AttemptState.INVALID):
        books.records.wrong(attempt)
