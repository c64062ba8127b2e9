"""Step 6: which running jobs get another attempt, within a budget for waste."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from scheduler.policy import deadlines
from scheduler.policy.facts import AttemptFacts, BatchFacts
from scheduler.policy.learning import WasteRecord
from scheduler.policy.rules import Rules

PATIENCE = 1.25
"""A host that is not in touch is given this many times what the job should take it."""
LEAD = 0.8
"""A straggler is marked this far to its limit, which leaves time for the copy to go out."""
RARE = 0.1
"""Jobs that are slow on more hosts than this part of a batch's results are simply long."""

_Jobs = dict[int, list[AttemptFacts]]


class _Budget:
    def __init__(self, recent: WasteRecord, rules: Rules, now: float) -> None:
        self._allowance = rules.waste_fraction * recent.work
        self._left = self._allowance - recent.waste
        self._few = float(rules.min_copies)
        self._now = now

    def allows(self, batch: BatchFacts, live: Sequence[AttemptFacts]) -> bool:
        # A job that may well be computing leaves half of the budget to those that are not.
        reserve = self._allowance / 2 if any(attempt.heard for attempt in live) else 0
        return self._few > 0 or self._stake(batch, live[0]) <= self._left - reserve

    def spend(self, batch: BatchFacts, attempt: AttemptFacts) -> None:
        self._left -= self._stake(batch, attempt)
        # A host's jobs stall together, so the few are counted in hosts' worth.
        self._few -= batch.cpus / max(attempt.host.cpus, batch.cpus)

    def _stake(self, batch: BatchFacts, attempt: AttemptFacts) -> float:
        """The work that is lost if the attempt loses. A silent host stopped along the way."""
        seconds = max(batch.job_seconds, (self._now - attempt.sent_at) * attempt.host.pace)
        return seconds * batch.cpus * (1 if attempt.heard else 0.5)


def copies(
    batches: Sequence[BatchFacts],
    attempts: Mapping[int, Sequence[AttemptFacts]],
    recent: WasteRecord,
    rules: Rules,
    now: float,
) -> dict[int, list[int]]:
    """For each batch, the jobs to copy. Batches nearest their end come first."""
    budget = _Budget(recent, rules, now)
    for batch in (batch for batch in batches if batch.copies_running):
        for live in _by_job(attempts.get(batch.id, ())).values():
            for attempt in live[1:]:
                budget.spend(batch, attempt)
    chosen = defaultdict(list)
    for batch in sorted(batches, key=lambda batch: batch.waiting + batch.running):
        for job, live in stragglers(batch, attempts.get(batch.id, ()), rules, now).items():
            if budget.allows(batch, live):
                budget.spend(batch, live[0])
                chosen[batch.id].append(job)
    return dict(chosen)


def stragglers(
    batch: BatchFacts, attempts: Sequence[AttemptFacts], rules: Rules, now: float
) -> _Jobs:
    """The jobs of which every live attempt is past its deadline, or slow at the batch's end."""
    slow = [attempt for attempt in attempts if _is_slow(attempt, batch, rules, now)]
    if not slow or not batch.allows_copies:
        return {}
    if len({a.host.id for a in slow if a.heard}) > math.ceil(RARE * batch.done):
        slow = [attempt for attempt in slow if not attempt.heard]
    all_of = _by_job(attempts)
    return {
        job: live
        for job, live in sorted(_by_job(slow).items(), key=lambda item: (len(item[1]), item[0]))
        if len(live) == len(all_of[job]) < rules.max_live_attempts
        and sum(attempt.heard for attempt in live) < 2  # Slow on two hosts means a long job.
    }


def _is_slow(attempt: AttemptFacts, batch: BatchFacts, rules: Rules, now: float) -> bool:
    if attempt.deadline is not None and now > attempt.deadline:
        return True
    if batch.waiting or batch.usual_turnaround is None:
        return False
    age, limit = now - attempt.sent_at, rules.straggler_factor * batch.usual_turnaround
    if not attempt.heard:
        return age >= min(LEAD * limit, PATIENCE * batch.job_seconds / attempt.host.speed)
    if end := deadlines.projected_end(attempt, now):
        return end - now > limit
    return age >= LEAD * limit


def _by_job(attempts: Iterable[AttemptFacts]) -> _Jobs:
    """Each job's attempts, oldest first."""
    jobs = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: attempt.sent_at):
        jobs[attempt.job].append(attempt)
    return jobs
