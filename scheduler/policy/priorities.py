"""Step 1: the order of batches, by logical end time."""

from collections.abc import Collection

from scheduler.policy.facts import Account, BatchFacts, Outlook
from scheduler.policy.rules import Rules

ROUNDS_IN_A_SLICE = 10
"""Where jobs are short, so is a slice, and shares then hold over minutes as well as days."""


def settled(clock: float | None, outlook: Outlook) -> float:
    """A newcomer starts level with those being served. Credit and debt are both bounded."""
    if clock is None:
        return outlook.clock
    return min(max(clock, outlook.clock - outlook.credit), outlook.clock + outlook.credit)


def charged(clock: float, work: float, share: float) -> float:
    return clock + work / share


def work_in_flight(account: Account) -> float:
    return sum((b.running + b.copies_running) * b.job_work for b in account.batches)


def logical_start(account: Account) -> float:
    """Running attempts count at their estimate, which goes when they end or are cancelled."""
    return charged(account.clock, work_in_flight(account), account.share)


def logical_end(start: float, work: float, share: float, outlook: Outlook) -> float:
    """The end of the work or of its next slice, so that a big batch is not always last."""
    return start + min(work / share, outlook.slice)


def own_order(account: Account) -> list[BatchFacts]:
    """Small batches go first, but only until the submitter's clock has passed a big one's end."""
    return sorted(
        account.batches,
        key=lambda b: (-b.priority, b.arrival + b.waiting * b.job_work / account.share, b.id),
    )


def pool_clock(accounts: Collection[Account], before: float) -> float:
    """The clock in the middle of the running work. It never goes back."""
    weights = sorted((account.clock, work_in_flight(account)) for account in accounts)
    half = sum(weight for _, weight in weights) / 2
    for clock, weight in weights:
        if weight and (half := half - weight) <= 0:
            return max(clock, before)
    return before


def slice_seconds(accounts: Collection[Account], rules: Rules) -> float:
    known = [b.job_seconds for a in accounts for b in a.batches if b.usual_turnaround is not None]
    return min(rules.slice_seconds, ROUNDS_IN_A_SLICE * max(known, default=rules.slice_seconds))
