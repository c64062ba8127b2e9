"""Step 6: which running jobs get another attempt, within a budget for waste."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from scheduler.policy import deadlines
from scheduler.policy.facts import AttemptFacts, BatchFacts
from scheduler.policy.learning import WasteRecord
from scheduler.policy.rules import Rules

PATIENCE = 1.5
"""A host that is not in touch is given this many times what the job should take it."""
LEAD = 0.8
"""A straggler is marked this far to its limit, which leaves time for the copy to go out."""
RARE = 0.1
HEARD_PART = 0.5

_Jobs = dict[int, list[AttemptFacts]]


def copies(
    batches: Sequence[BatchFacts],
    attempts: Mapping[int, Sequence[AttemptFacts]],
    recent: WasteRecord,
    rules: Rules,
    now: float,
) -> dict[int, list[int]]:
    """For each batch, the jobs to copy. Batches nearest their end come first."""
    allowance = rules.waste_fraction * recent.work
    left, few = allowance - recent.waste, rules.min_copies
    wanted = []
    for batch in sorted(batches, key=lambda b: (b.waiting + b.running) * b.job_work):
        live = attempts.get(batch.id, ())
        slow = stragglers(batch, live, rules, now)
        wanted += [(batch, job, tries) for job, tries in slow.items()]
        for job, tries in _by_job(live).items() if batch.copies_running else ():
            left -= sum(_stake(attempt, batch, now) for attempt in tries[1:])
            few -= len(tries) > 1 and job not in slow
    chosen = defaultdict(list)
    for batch, job, tries in wanted:
        cost = _stake(tries[0], batch, now)
        reserve = HEARD_PART * allowance if any(a.heard for a in tries) else 0
        if few > 0 or cost <= left - reserve:
            chosen[batch.id].append(job)
            left, few = left - cost, few - 1
    return dict(chosen)


def stragglers(
    batch: BatchFacts, attempts: Sequence[AttemptFacts], rules: Rules, now: float
) -> _Jobs:
    """The jobs of which every live attempt is past its deadline, or slow at the batch's end."""
    if not batch.allows_copies:
        return {}
    if batch.waiting:
        slow = [a for a in attempts if a.deadline is not None and a.deadline < now]
    else:
        slow = [a for a in attempts if _is_slow(a, batch, rules, now)]
    if not slow:
        return {}
    # What is slow on many hosts that are in touch is long, and a copy would be as slow.
    if len({a.host.id for a in slow if a.heard}) > math.ceil(RARE * batch.done):
        slow = [attempt for attempt in slow if not attempt.heard]
    live = _by_job(attempts)
    return {
        job: tries
        for job, tries in sorted(_by_job(slow).items(), key=lambda item: (len(item[1]), item[0]))
        if len(tries) == len(live[job]) < rules.max_live_attempts
        and sum(attempt.heard for attempt in tries) < 2
    }


def _is_slow(attempt: AttemptFacts, batch: BatchFacts, rules: Rules, now: float) -> bool:
    """Whether a fresh attempt on a fast host is likely to end first."""
    if attempt.deadline is not None and now > attempt.deadline:
        return True
    if batch.usual_turnaround is None:
        return False  # Nothing says yet that the job should have ended.
    limit = rules.straggler_factor * batch.usual_turnaround
    if attempt.heard and (end := deadlines.projected_end(attempt, now)):
        return end - now > limit
    age, expected = now - attempt.sent_at, batch.job_seconds / attempt.host.speed
    if attempt.heard:
        return age >= LEAD * limit
    return age >= min(LEAD * limit, PATIENCE * expected)


def _stake(attempt: AttemptFacts, batch: BatchFacts, now: float) -> float:
    """The work that is lost if the attempt loses."""
    if attempt.heard:
        return max(batch.job_seconds, (now - attempt.sent_at) * attempt.host.speed) * batch.cpus
    return batch.job_work / 2  # Its host stopped somewhere along the way.


def _by_job(attempts: Iterable[AttemptFacts]) -> _Jobs:
    jobs = defaultdict(list)
    for attempt in attempts:
        jobs[attempt.job].append(attempt)
    return jobs
