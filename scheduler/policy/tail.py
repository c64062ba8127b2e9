"""Step 6: which running jobs get another attempt, within a budget for waste."""

from collections.abc import Iterable, Mapping, Sequence

from scheduler.policy import deadlines
from scheduler.policy.facts import AttemptFacts, BatchFacts, Outlook
from scheduler.policy.rules import Rules

PATIENCE = 1.5
"""A host that is not in touch is given this many times what the job should take it."""


def _is_hopeless(
    attempt: AttemptFacts, batch: BatchFacts, outlook: Outlook, rules: Rules, now: float
) -> bool:
    """Whether a fresh attempt on a fast host is likely to end first."""
    if attempt.heard and batch.usual_turnaround is None:
        return False  # Nothing says yet that the job should have ended.
    late = attempt.deadline is not None and now > attempt.deadline
    if late or batch.waiting:
        return late
    if attempt.heard and (end := deadlines.projected_end(attempt, now)):
        return end - now > rules.straggler_factor * (batch.usual_turnaround or 0)
    age, expected = now - attempt.sent_at, batch.job_seconds / attempt.host.speed
    limit = rules.straggler_factor * (batch.usual_turnaround or expected)
    return age >= (limit if attempt.heard else min(limit, PATIENCE * expected))


def stragglers(
    batch: BatchFacts, attempts: Iterable[AttemptFacts], outlook: Outlook, rules: Rules, now: float
) -> list[int]:
    """The jobs of which every live attempt is past its deadline, or slow at the batch's end."""
    if not batch.allows_copies:
        return []
    by_job: dict[int, list[AttemptFacts]] = {}
    for attempt in attempts:
        by_job.setdefault(attempt.job, []).append(attempt)
    return [
        job
        for job, live in sorted(by_job.items(), key=lambda item: (len(item[1]), item[0]))
        if len(live) < rules.max_live_attempts
        and sum(attempt.heard for attempt in live) < 2  # Slow on two hosts means a long job.
        and all(_is_hopeless(attempt, batch, outlook, rules, now) for attempt in live)
    ]


def within_budget(
    batches: Sequence[BatchFacts],
    candidates: Mapping[int, list[int]],
    *,
    recent_work: float,
    recent_waste: float,
    rules: Rules,
) -> dict[int, list[int]]:
    """The jobs to copy. Batches nearest their end come first, and each may always have a few."""
    at_stake = sum(batch.copies_running * batch.job_work for batch in batches)
    budget = rules.waste_fraction * recent_work - recent_waste - at_stake / 2
    copies = {}
    for batch in sorted(batches, key=lambda b: (b.waiting + b.running) * b.job_work):
        always = max(rules.min_copies - batch.copies_running, 0)
        affordable = int(max(budget, 0) / batch.job_work)
        if jobs := candidates.get(batch.id, [])[: max(always, affordable)]:
            copies[batch.id] = jobs
            budget -= len(jobs) * batch.job_work
    return copies
