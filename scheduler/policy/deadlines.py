"""Steps 2 and 5: a batch's deadline keeps slow hosts off it, and a job's calls for a resend."""

from enum import StrEnum, auto

from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import AttemptFacts, BatchFacts, HostFacts, Outlook
from scheduler.policy.rules import Rules

MARGIN = 1.25
"""Room for ordinary variation, so that a deadline is not moved on every pass."""


class Extension(StrEnum):
    PASSED = auto()
    TOO_FEW_HOSTS = auto()


def seconds_needed(batch: BatchFacts, fluid_seconds: float, hosts: Capacity) -> float:
    """The later of the fluid estimate and the turnaround of the fastest hosts that it takes.

    More hosts get the jobs out sooner, and slower ones hold them longer: this is the best trade.
    """
    work = batch.waiting * batch.job_work
    fastest = min(work / tier.power + batch.job_seconds / tier.pace for tier in hosts.tiers)
    queueing = max(fluid_seconds - work / hosts.power, 0)
    return max(fluid_seconds, queueing + fastest)


def batch_deadline(
    batch: BatchFacts, needed: float, hosts: Capacity, rules: Rules, now: float
) -> tuple[float, Extension | None]:
    """The deadline from now on, with the reason if that is an extension."""
    admitting = batch.job_seconds / hosts.pace_of_fastest(rules.min_admitted_fraction)
    fresh = now + max(MARGIN * max(needed, admitting), rules.min_deadline_seconds)
    if batch.deadline is None:
        return fresh, None
    left = batch.deadline - now
    if left <= 0:
        return fresh, Extension.PASSED
    if batch.waiting and left < max(admitting, needed / MARGIN):
        return fresh, Extension.TOO_FEW_HOSTS
    if not batch.deadline_is_fixed and left > 2 * (fresh - now):
        return fresh, None  # The jobs are cheaper than was thought, or the pool has grown.
    return batch.deadline, None


def job_deadline(
    batch: BatchFacts, host: HostFacts, outlook: Outlook, rules: Rules, now: float, *, resend: bool
) -> float:
    """Early enough to leave time for resends, but never sooner than this host can manage."""
    t90 = batch.job_seconds / outlook.pace_90
    wanted = now + t90 if resend else (batch.deadline or now) - rules.resend_rounds * t90
    needed = MARGIN * host.turnaround(batch.job_seconds) + host.min_slack
    return max(wanted, now + needed, now + rules.min_deadline_seconds)


def projected_end(attempt: AttemptFacts, now: float) -> float | None:
    """When the attempt will end at the rate of its progress so far, if it reports any."""
    if not attempt.progress:
        return None
    return attempt.sent_at + (now - attempt.sent_at) / min(attempt.progress, 1)


def after_progress(attempt: AttemptFacts, allowed: float, rules: Rules, now: float) -> float | None:
    """A later deadline for an attempt that has just advanced. At first it had ``allowed``."""
    if attempt.deadline is None or (end := projected_end(attempt, now)) is None:
        return None
    if end <= attempt.deadline:
        return None
    cap = attempt.sent_at + rules.extension_factor * allowed
    deadline = min(now + MARGIN * (end - now), cap)
    return deadline if deadline > attempt.deadline else None
