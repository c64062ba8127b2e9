"""An attempt that shows progress earns more time, up to a cap."""

from batchyard import wire
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.policy import deadlines
from scheduler.policy.facts import AttemptFacts
from scheduler.policy.rules import Rules
from scheduler.regulation import facts


def advances(held: list[wire.Held], attempts: dict[str, Attempt]) -> dict[str, float]:
    """The new progress of those of a host's attempts that have got further."""
    return {
        item.attempt: min(item.progress, 1)
        for item in held
        if item.progress
        and item.attempt in attempts
        and min(item.progress, 1) > (attempts[item.attempt].progress or 0)
    }


def note(books: Books, attempt: Attempt, progress: float, rules: Rules) -> None:
    if attempt.state != AttemptState.RUNNING:
        return
    attempt.progress = progress
    books.changed(attempt)
    if not attempt.deadline:
        return
    sent_at, deadline = attempt.created_at.timestamp(), attempt.deadline.timestamp()
    live = AttemptFacts(attempt.job_id, attempt.host.facts, sent_at, deadline, True, progress)
    later = deadlines.after_progress(live, attempt.allowed_seconds, rules, books.now.timestamp())
    if later:
        attempt.deadline = facts.moment(later)
