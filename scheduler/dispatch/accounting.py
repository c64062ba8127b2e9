"""What an attempt that has ended costs its submitter, and what it teaches about its host."""

import math
from datetime import datetime

from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.policy import learning, priorities, targets, trust

CLOCK_SLACK_SECONDS = 60


def _turnaround(attempt: Attempt, now: datetime) -> float:
    return max((now - attempt.created_at).total_seconds(), 0)


def credible_elapsed(attempt: Attempt, now: datetime) -> float:
    """What the host reported, if it can have had the attempt for that long."""
    return min(attempt.elapsed_seconds or 0, _turnaround(attempt, now) + CLOCK_SLACK_SECONDS)


def _charge(books: Books, attempt: Attempt, seconds: float, at_most: float = math.inf) -> float:
    batch = attempt.job.batch
    ledger, regulation = books.ledgers[batch.submitter_id], books.regulation
    per_cpu = max(seconds * attempt.host.record.speed, learning.MIN_JOB_SECONDS)
    work = min(attempt.job.terms.cpus * per_cpu, at_most)
    clock = priorities.settled(ledger.clock, regulation.outlook)
    ledger.clock = priorities.charged(clock, work, regulation.share_of(ledger.submitter))
    ledger.fresh_work += work
    return work


def credit(attempt: Attempt, now: datetime) -> float:
    """The work that a result earns its host, if it is right."""
    terms, elapsed = attempt.job.terms, credible_elapsed(attempt, attempt.ended_at or now)
    return terms.cpus * trust.credited_seconds(elapsed, attempt.host.record.speed, terms.record)


def succeeded(books: Books, attempt: Attempt) -> float:
    """Returns the work that was charged."""
    batch, terms, host = attempt.job.batch, attempt.job.terms, attempt.host
    elapsed, turnaround = credible_elapsed(attempt, books.now), _turnaround(attempt, books.now)
    # A host's speed is that of its CPUs.
    racing = batch.record.is_racing(batch.waiting, batch.running) or targets.is_on_gpu(
        attempt.target
    )
    # One that went on from a checkpoint did only part of the job.
    earlier = _earlier_seconds(books, attempt) if attempt.job.stored_checkpoint else 0
    racing |= bool(attempt.job.stored_checkpoint)
    racing |= batch.in_rounds  # Its jobs are of unlike sizes, and the faster hosts get the bigger.
    earned = 0 if batch.checked else credit(attempt, books.now)
    host.record = host.record.after_result(
        elapsed, turnaround, terms.record, host.pk, racing=racing, credit=earned
    )
    terms.record = terms.record.after((earlier + elapsed) * host.record.speed, turnaround, host.pk)
    books.meter.add(batch.submitter_id, terms.cpus * elapsed, succeeded=True)
    return _charge(books, attempt, elapsed)


def _earlier_seconds(books: Books, attempt: Attempt) -> float:
    moved = (a for a in books.attempts_of(attempt.job) if a.state == AttemptState.INTERRUPTED)
    return sum(credible_elapsed(each, each.ended_at or books.now) for each in moved)


def failed(books: Books, attempt: Attempt) -> None:
    _charge_elapsed(books, attempt, succeeded=False)


def moved_on(books: Books, attempt: Attempt) -> None:
    _charge_elapsed(books, attempt, succeeded=None)


def _charge_elapsed(books: Books, attempt: Attempt, *, succeeded: bool | None) -> None:
    batch, elapsed = attempt.job.batch, credible_elapsed(attempt, books.now)
    books.meter.add(batch.submitter_id, attempt.job.terms.cpus * elapsed, succeeded=succeeded)
    _charge(books, attempt, elapsed)


def lost(attempt: Attempt) -> None:
    """Not the submitter's fault, so it costs them nothing."""
    attempt.host.record = attempt.host.record.after_loss()


def overtaken(books: Books, attempt: Attempt, winners_work: float) -> None:
    """Its host has not said how long it ran: until it was last heard, and less than the winner."""
    held = max((attempt.host.last_seen - attempt.created_at).total_seconds(), 0)
    work = _charge(books, attempt, held * attempt.host.record.availability, winners_work)
    books.ledgers[attempt.job.batch.submitter_id].fresh_waste += work
