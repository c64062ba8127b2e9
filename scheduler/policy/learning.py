"""What results teach about a batch's jobs and about a host. Nobody has to estimate anything."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from scheduler.policy.rules import DAY, Rules

MIN_JOB_SECONDS = 0.01
"""What the shortest job costs, with its starting and reporting."""
MIN_TELLING_SECONDS = 1
"""A shorter run says more about the host's load than about its speed."""
FORGIVEN_DELAY = 30
"""Waiting in the agent's queue and being reported is not time off."""
MEMORY = 200
"""How many results a batch's averages rest on."""
FEWEST_RESULTS = 3
"""A host is compared with no fewer results than this."""
RECENT_WEIGHT = 0.3
ANCHOR = 0.005
"""Only ratios of speeds can be measured. This pull towards 1 keeps the scale from wandering."""
AVAILABILITY_HALF_LIFE = 14 * DAY
BENEFIT_OF_DOUBT = 3600
"""A new host starts as if it had computed this long without a break."""
MAX_FAILED_JOBS = 1000
"""How many of the jobs that failed on it a host's record lists."""


@dataclass(frozen=True, slots=True)
class JobRecord:
    """Moving averages over a batch's successes, in seconds at speed 1."""

    count: int = 0
    mean: float = 0
    log_mean: float = 0
    log_variance: float = 0
    log_turnaround: float = 0
    # Jobs often grow or shrink along a batch, so a host is compared with the last few alone.
    log_recent: float = 0
    log_trend: float = 0  # How far results have lately been above log_recent.
    last_host: int | None = None

    @property
    def usual_turnaround(self) -> float | None:
        """A geometric mean, so that a few results that come very late do not move it far."""
        return math.exp(self.log_turnaround) if self.count else None

    def is_racing(self, waiting: int, running: int) -> bool:
        """In a batch's first and last rounds, results come back in order of their hosts' speed."""
        return not waiting or self.count < running / 2

    def after(self, seconds: float, turnaround: float, host: int | None = None) -> "JobRecord":
        seconds, weight = max(seconds, MIN_JOB_SECONDS), 1 / min(self.count + 1, MEMORY)
        step = math.log(seconds) - self.log_mean
        rise = math.log(seconds) - self.log_recent if self.count else 0
        return JobRecord(
            self.count + 1,
            _blend(self.mean, seconds, weight),
            self.log_mean + weight * step,
            (1 - weight) * (self.log_variance + weight * step**2),
            _blend(self.log_turnaround, math.log(max(turnaround, MIN_JOB_SECONDS)), weight),
            _blend(self.log_recent, math.log(seconds), max(weight, RECENT_WEIGHT)),
            _blend(self.log_trend, rise, RECENT_WEIGHT),
            host,
        )

    def job_seconds(self, stated: float | None, running_for: float, rules: Rules) -> float:
        """A job's expected time. ``running_for`` is the mean work of the live attempts so far.

        A stated time counts only until there is a result, and never for less than jobs have run.
        """
        expected = self.mean if self.count else stated or rules.unknown_job_seconds
        return max(expected, running_for if self.count < 10 else 0, MIN_JOB_SECONDS)


@dataclass(frozen=True, slots=True)
class HostRecord:
    speed: float = 1
    speed_doubt: float = 1  # The variance of the speed's logarithm.
    computing: float = 0
    holding: float = 0
    reliability: float = 1
    uptime: float = 0
    jobs_done: int = 0  # Results that were accepted with no check. See `trust.credit`.
    work_done: float = 0
    failed_jobs: tuple[int, ...] = ()  # Unfinished ones that failed here, or may be found invalid.
    suspect_jobs: tuple[int, ...] = ()  # Those of them that failed since its last success.
    strikes: int = 0  # Jobs that failed since then too, and have gone well elsewhere.
    rests: int = 0  # Since its last success.

    @property
    def availability(self) -> float:
        """Computing time over turnaround, giving a new host the benefit of the doubt."""
        return (self.computing + BENEFIT_OF_DOUBT) / (self.holding + BENEFIT_OF_DOUBT)

    def after_contact(self, silence: float, lease: float) -> "HostRecord":
        return replace(self, uptime=self.uptime + max(silence, 0) if silence <= lease else 0)

    def after_result(
        self,
        elapsed: float,
        turnaround: float,
        jobs: JobRecord,
        host: int | None = None,
        *,
        racing: bool = False,
        credit: float = 0,
    ) -> "HostRecord":
        """While a batch `is_racing`, a result says nothing of speed until it is `compared`."""
        held = max(elapsed, turnaround - FORGIVEN_DELAY)
        kept = 0.5 ** (held / AVAILABILITY_HALF_LIFE)
        record = replace(
            self,
            computing=self.computing * kept + elapsed,
            holding=self.holding * kept + held,
            reliability=_blend(self.reliability, 1, 0.1),
            jobs_done=self.jobs_done + bool(credit),
            work_done=self.work_done + credit,
            suspect_jobs=(),
            strikes=0,
            rests=0,
        )
        after_itself = host is not None and host == jobs.last_host
        if elapsed < MIN_TELLING_SECONDS or jobs.count < FEWEST_RESULTS:
            return record
        if after_itself or racing:
            return record
        seen = jobs.log_recent + jobs.log_trend - math.log(elapsed)
        return record.after_measuring(seen, noise=jobs.log_variance + 1 / jobs.count + 0.01)

    def after_measuring(self, log_speed: float, noise: float) -> "HostRecord":
        """A Kalman step: a batch whose jobs differ a lot says little about the host."""
        doubt = self.speed_doubt + 0.001
        gain = doubt / (doubt + noise)
        log_speed = _blend((1 - ANCHOR) * math.log(self.speed), log_speed, gain)
        return replace(self, speed=math.exp(log_speed), speed_doubt=(1 - gain) * doubt)

    def watching(self, job: int) -> "HostRecord":
        return replace(self, failed_jobs=_with(self.failed_jobs, job))

    def after_failure(self, job: int) -> "HostRecord":
        return replace(self.watching(job), suspect_jobs=_with(self.suspect_jobs, job))

    def after_rest(self, strikes: int) -> "HostRecord":
        return replace(self, suspect_jobs=(), strikes=strikes, rests=self.rests + 1)

    def after_loss(self) -> "HostRecord":
        return replace(self, reliability=_blend(self.reliability, 0, 0.1))


def compared(
    results: Iterable[tuple[int, float]], hosts: Mapping[int, HostRecord]
) -> dict[int, HostRecord]:
    """What a finished batch says of its hosts' speeds. A result is a host and its elapsed time."""
    costs = defaultdict(list)
    for host, elapsed in results:
        if elapsed >= MIN_TELLING_SECONDS:
            costs[host].append(math.log(elapsed * hosts[host].speed))
    every = [cost for own in costs.values() for cost in own]
    if len(costs) < 2 or len(every) <= FEWEST_RESULTS:
        return {}
    mean = fmean(every)
    variance = fmean((cost - mean) ** 2 for cost in every)
    return {
        host: hosts[host].after_measuring(
            math.log(hosts[host].speed) + mean - fmean(own),
            noise=(variance + 0.02) / len(own) + variance / (len(every) - len(own)),
        )
        for host, own in costs.items()
    }


def first_estimate(
    stated: float | None, last: JobRecord, last_stated: float | None
) -> float | None:
    """A new batch's job time, given its submitter's last such batch.

    People state a generous limit, so it is cut by as much as their last one was too long.
    """
    if not stated:
        return last.mean or None
    return stated * min(last.mean / last_stated, 1) if last.count and last_stated else stated


@dataclass(frozen=True, slots=True)
class WasteRecord:
    """Recent work, and the part of it that went into attempts which lost their race."""

    work: float = 0
    waste: float = 0

    def after(self, seconds: float, work: float, waste: float) -> "WasteRecord":
        kept = 0.5 ** (max(seconds, 0) / (2 * DAY))
        return WasteRecord(self.work * kept + work, self.waste * kept + waste)


def _with(jobs: tuple[int, ...], job: int) -> tuple[int, ...]:
    return jobs if job in jobs else (*jobs[1 - MAX_FAILED_JOBS :], job)


def _blend(old: float, new: float, weight: float) -> float:
    return old + weight * (new - old)
