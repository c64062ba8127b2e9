"""A host's time for a job of a batch in rounds, measured from its latest results."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import median, median_high
from typing import NamedTuple

MEMORY = 8
"""How many results a timing rests on."""
FADING = 0.7
"""Each result counts this much of the next. So two in a row move a timing, and one does not."""
ALIKE = 1.5
"""Results within this factor of the best fit are averaged, and the others are left out."""
MOSTLY_FIXED = 0.98
"""The most of a job's time that is put down to its fixed cost."""
LEAST_SECONDS = 0.001
RETRY_AFTER = 20
"""A host that gets no jobs is tried again after this many times what a job takes it."""


@dataclass(frozen=True, slots=True)
class Timing:
    """Seconds on one slot, from handing a job out to having its result."""

    per_job: float
    per_item: float
    overhead: float = 0  # The part of `per_job` in which the job is not running.
    scatter: float = 1  # The factor by which the longer jobs have exceeded their time.

    def of(self, items: float) -> float:
        return self.per_job + items * self.per_item


def typical(timings: Collection[Timing]) -> Timing | None:
    """What is assumed of a host that has not been measured."""
    in_order = sorted(timings, key=lambda timing: timing.per_item)
    return in_order[len(in_order) // 2] if in_order else None


class Result(NamedTuple):
    items: int
    sent_at: float
    ran: float  # Seconds, without the loading of a warm worker.
    loaded: float = 0
    was_queued: bool = False


class Sample(NamedTuple):
    items: int
    seconds: float
    overhead: float


@dataclass(frozen=True, slots=True)
class PaceRecord:
    """What a host was handed before its first result may have waited for a download, a build or a
    cold disk. Such results stand only until there is a later one, which *settles* the record.
    """

    timing: Timing | None = None
    samples: tuple[Sample, ...] = ()  # The newest first.
    first_result_at: float | None = None
    is_settled: bool = False
    at: float = 0  # Of its last result, or of the last job that it lost.
    is_missing: bool = False  # It lost a job to a copy, and has brought no result since.

    def after(self, results: Iterable[Result], now: float) -> "PaceRecord":
        samples, settled, first_at = self.samples, self.is_settled, self.first_result_at
        for result in results:
            is_later = first_at is not None and result.sent_at > first_at - LEAST_SECONDS
            if is_later and not settled:
                samples, settled = (), True
            if is_later == settled:
                sample = self._sample(result, now) if is_later else self._first_sample(result, now)
                samples = (sample, *samples[: MEMORY - 1])
        first_at = now if first_at is None else first_at
        return PaceRecord(self._fitted(samples), samples, first_at, settled, now)

    def after_losing(self, items: int, sent_at: float, now: float) -> "PaceRecord":
        """A copy has ended first, so the job would have taken this host at least that long."""
        timing, samples = self.timing, self.samples
        if not timing or now - sent_at > timing.of(items):
            sample = Sample(items, max(now - sent_at, LEAST_SECONDS), self._overhead)
            samples = (sample, *samples[: MEMORY - 1])
        return replace(self, timing=self._fitted(samples), samples=samples, at=now, is_missing=True)

    def wants_trial(self, items: int, now: float, *, is_free: bool) -> bool:
        """Whether the host should get a job that the plan does not give it, to be measured.

        A trial ``is_free`` if a faster host may take a copy of that job.
        """
        if not self.timing or (is_free and not self.is_settled):
            return True
        return now - self.at > RETRY_AFTER * self.timing.of(items)

    def is_in_time(self, items: int, age: float) -> bool:
        return self.timing is not None and age < ALIKE * self.timing.of(items)

    @property
    def _overhead(self) -> float:
        return self.timing.overhead if self.timing else 0

    def _first_sample(self, result: Result, now: float) -> Sample:
        ran = min(result.ran, now - result.sent_at)
        return Sample(result.items, max(ran, LEAST_SECONDS), 0)

    def _sample(self, result: Result, now: float) -> Sample:
        """The server's clock counts, which includes the time for which an owner froze the job."""
        held = now - result.sent_at - result.loaded
        ran = min(result.ran, held)
        overhead = self._overhead if result.was_queued else held - ran
        return Sample(result.items, max(ran + overhead, LEAST_SECONDS), overhead)

    def _fitted(self, samples: Sequence[Sample]) -> Timing | None:
        if not samples:
            return None
        overhead = median(sample.overhead for sample in samples)
        known = self.timing.per_job if self.timing and self.is_settled else 0
        fixed = max(_fixed_cost(samples, known), min(sample.overhead for sample in samples))
        fixed = min(fixed, MOSTLY_FIXED * min(sample.seconds for sample in samples))
        timing = Timing(fixed, _per_item(samples, fixed), min(overhead, fixed))
        excesses = [max(sample.seconds / timing.of(sample.items), 1) for sample in samples]
        return replace(timing, scatter=median_high(sorted(excesses)[len(excesses) // 2 :]))


def _fixed_cost(samples: Sequence[Sample], known: float) -> float:
    """Only jobs of unlike sizes tell it: it is where the line through two of them starts."""
    starts = [
        (big.items * small.seconds - small.items * big.seconds) / (big.items - small.items)
        for small, big in combinations(sorted(samples), 2)
        if big.items >= 2 * small.items
    ]
    return median(starts) if starts else known


def _per_item(samples: Sequence[Sample], fixed: float) -> float:
    weighted = [(FADING**age, sample) for age, sample in enumerate(samples)]

    def miss(sample: Sample, per_item: float) -> float:
        return abs(math.log(sample.seconds / (fixed + sample.items * per_item)))

    rates = [(sample.seconds - fixed) / sample.items for sample in samples]
    best = min(rates, key=lambda rate: sum(w * miss(sample, rate) for w, sample in weighted))
    alike = [(w, sample) for w, sample in weighted if miss(sample, best) <= math.log(ALIKE)]
    return sum(w * (s.seconds - fixed) for w, s in alike) / sum(w * s.items for w, s in alike)
