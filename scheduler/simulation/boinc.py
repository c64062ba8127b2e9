"""BOINC's multi-user feeder, with its acceleration of a batch's end."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean, median

from scheduler.policy.rules import DAY
from scheduler.simulation.availability import HOUR
from scheduler.simulation.baselines import Baseline, age
from scheduler.simulation.scenario import Scenario
from scheduler.simulation.world import Attempt, Batch, Host

HEAD_START_JOBS = 500
RECENT, SURVEY_PERIOD = 30 * DAY, 4 * HOUR
MIN_SUCCESSES, TIMEOUT_SCORE = 100, 10
MIN_HOSTS, MIN_FAST_FRACTION = 100, 0.25
NEARLY_DONE, FEW_JOBS = 0.85, 20


@dataclass
class _Results:
    turnarounds: list[tuple[Host, float]] = field(default_factory=list)
    timeouts: dict[Attempt, Host] = field(default_factory=dict)

    @property
    def median(self) -> float:
        return median(seconds for _, seconds in self.turnarounds)

    def scores(self) -> Iterator[tuple[Host, float]]:
        usual = self.median
        yield from ((host, seconds / usual) for host, seconds in self.turnarounds)
        yield from ((host, TIMEOUT_SCORE) for host in self.timeouts.values())


class Boinc(Baseline):
    """``min_fast`` is the part of the hosts that must be fast for acceleration to start."""

    def __init__(
        self, scenario: Scenario, patience: float, min_fast: float = MIN_FAST_FRACTION
    ) -> None:
        super().__init__(scenario, patience)
        self._min_fast = min_fast
        self._usage: dict[int, float] = defaultdict(float)
        self._served_usage = 0.0
        self._results: dict[Batch, _Results] = {}
        self._active: dict[Batch, None] = {}
        self._fast: set[Host] = set()  # Empty while the app does not qualify.
        self._next_survey = 0.0
        self._accelerated: set[Batch] = set()

    def submit(self, batch: Batch, now: float) -> None:
        submitter = batch.submission.submitter
        floor = self._served_usage - HEAD_START_JOBS / self.scenario.share(submitter)
        self._usage[submitter] = max(self._usage[submitter], floor)
        self._results[batch], self._active[batch] = _Results(), None
        super().submit(batch, now)

    def ranked(self, host: Host) -> Iterator[Batch]:
        submitters = sorted(self.offering, key=self._usage.__getitem__)
        if host in self._fast:
            for submitter in submitters:
                yield from sorted(self._accelerated.intersection(self.offering[submitter]), key=age)
        for submitter in submitters:
            yield from (b for b in self.oldest_first(submitter) if b not in self._accelerated)

    def served(self, batch: Batch) -> None:
        submitter = batch.submission.submitter
        self._usage[submitter] += 1 / self.scenario.share(submitter)
        if batch not in self._accelerated:
            self._served_usage = max(self._served_usage, self._usage[submitter])

    def succeeded(self, attempt: Attempt, now: float) -> None:
        batch = attempt.job.batch
        self._results[batch].turnarounds.append((attempt.host, now - attempt.sent_at))
        self._results[batch].timeouts.pop(attempt, None)
        if batch.finished_at is not None:
            del self._active[batch]
        super().succeeded(attempt, now)

    def timed_out(self, attempt: Attempt) -> None:
        self._results[attempt.job.batch].timeouts[attempt] = attempt.host
        super().timed_out(attempt)

    def tick(self, now: float) -> None:
        super().tick(now)
        if now >= self._next_survey:
            self._fast, self._next_survey = self._fast_hosts(now), now + SURVEY_PERIOD
        self._accelerated = set()
        for batch in filter(_is_near_its_end, self._active if self._fast else ()):
            self._accelerate(batch, now)

    def _fast_hosts(self, now: float) -> set[Host]:
        scores = defaultdict(list)
        for batch, results in self._results.items():
            if batch.done >= MIN_SUCCESSES and (batch.finished_at or now) > now - RECENT:
                for host, score in results.scores():
                    scores[host].append(score)
        fast = {host for host in scores if fmean(scores[host]) < 1}
        qualifies = len(scores) > MIN_HOSTS and len(fast) > self._min_fast * len(scores)
        return fast if qualifies else set()

    def _accelerate(self, batch: Batch, now: float) -> None:
        self._accelerated.add(batch)
        if batch.done:
            usual = self._results[batch].median
            for job in batch.running.values():
                if all(now - attempt.sent_at > usual for attempt in job.attempts):
                    self.resend(job)


def _is_near_its_end(batch: Batch) -> bool:
    total = len(batch.submission.costs)
    return batch.done > NEARLY_DONE * total or total - batch.done < FEW_JOBS
