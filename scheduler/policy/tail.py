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
BLIND_PATIENCE = 2
"""As `PATIENCE`, while no result says what a job takes."""
SHORTEST_STAY = 3600
"""A host is expected to stay on for this much longer than it has been on already."""
UNDER_WAY = 0.25
"""The part of running jobs' work that adds to the budget before they end."""

_Jobs = dict[int, list[AttemptFacts]]


class _Budget:
    def __init__(self, recent: WasteRecord, under_way: float, rules: Rules, now: float) -> None:
        self._allowance = rules.waste_fraction * (recent.work + UNDER_WAY * under_way)
        self._left = self._allowance - recent.waste
        self._few = float(rules.min_copies)
        self._rules, self._now = rules, now

    def allows(self, batch: BatchFacts, live: Sequence[AttemptFacts], price: float) -> bool:
        """The dearer a copy is, the more of the budget it must leave for cheaper ones."""
        if self._few > 0 and len(live) == 1:
            return True
        wanted = self._rules.reserve_factor * price
        reserve = wanted and wanted * self._allowance / (wanted + self._allowance)
        if any(attempt.heard for attempt in live):  # It may well be computing.
            reserve = max(reserve, self._allowance / 2)
        return self._stake(batch, live) <= self._left - reserve

    def spend(self, batch: BatchFacts, live: Sequence[AttemptFacts]) -> None:
        self._left -= self._stake(batch, live)
        # A host's jobs stall together, so the few are counted in hosts' worth.
        self._few -= batch.cpus / max(live[0].host.cpus, batch.cpus)

    def _stake(self, batch: BatchFacts, live: Sequence[AttemptFacts]) -> float:
        """The work that a race for the job will lose. A silent host stopped along the way.

        One silent attempt's age says nothing of the job's length, but a second one's does.
        """
        heard = live[0].heard
        worked = [(self._now - a.sent_at) * a.host.pace for a in (live if heard else live[1:])]
        return max([batch.usual_seconds, *worked]) * batch.cpus * (1 if heard else 0.5)


def copies(
    batches: Sequence[BatchFacts],
    attempts: Mapping[int, Sequence[AttemptFacts]],
    recent: WasteRecord,
    rules: Rules,
    now: float,
) -> dict[int, list[int]]:
    """For each batch, the jobs to copy. The cheapest copies come first."""
    under_way = sum(batch.running * batch.running_for * batch.cpus for batch in batches)
    budget = _Budget(recent, under_way, rules, now)
    for batch in (batch for batch in batches if batch.copies_running):
        for live in _by_job(attempts.get(batch.id, ())).values():
            for _ in live[batch.quorum :]:
                budget.spend(batch, live)
    wanted = []
    for batch in batches:
        slow = stragglers(batch, attempts.get(batch.id, ()), rules, now).values()
        wanted += [(_price(batch, live, len(slow)), batch, live) for live in slow]
    chosen = defaultdict(list)
    for price, batch, live in sorted(wanted, key=lambda each: each[0]):
        if budget.allows(batch, live, price):
            budget.spend(batch, live)
            chosen[batch.id].append(live[0].job)
    return dict(chosen)


def _price(batch: BatchFacts, live: Sequence[AttemptFacts], slow_jobs: int) -> float:
    """The work that copies must risk to end the batch, over the chance that this one helps.

    It helps if the job's hosts have all stalled, and not if the job is simply long. That is
    the likelier the more of the batch's jobs are slow.
    """
    stalled = math.prod(_chance_of_stalling(batch, attempt) for attempt in live)
    long = (slow_jobs - 0.5) / (batch.done + batch.running + 3)
    work = (batch.waiting + batch.running) * batch.usual_seconds * batch.cpus
    return work * (stalled + long) / stalled


def _chance_of_stalling(batch: BatchFacts, attempt: AttemptFacts) -> float:
    if attempt.heard:
        return RARE
    seconds = batch.usual_seconds / attempt.host.speed
    return seconds / (seconds + SHORTEST_STAY + attempt.host.uptime)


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
        if len(live) == len(all_of[job]) < rules.max_live_attempts + batch.quorum - 1
        and sum(attempt.heard for attempt in live) < 2  # Slow on two hosts means a long job.
    }


def _is_slow(attempt: AttemptFacts, batch: BatchFacts, rules: Rules, now: float) -> bool:
    if attempt.deadline is not None and now > attempt.deadline:
        return True
    if batch.waiting:
        return False
    age, needed = now - attempt.sent_at, batch.usual_seconds / attempt.host.speed
    if batch.usual_turnaround is None:
        return not attempt.heard and age >= BLIND_PATIENCE * needed
    limit = rules.straggler_factor * batch.usual_turnaround
    if not attempt.heard:
        return age >= min(LEAD * limit, PATIENCE * needed)
    if end := deadlines.projected_end(attempt, now):
        return end - now > limit
    return age >= LEAD * limit


def _by_job(attempts: Iterable[AttemptFacts]) -> _Jobs:
    """Each job's attempts, oldest first."""
    jobs = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: attempt.sent_at):
        jobs[attempt.job].append(attempt)
    return jobs
