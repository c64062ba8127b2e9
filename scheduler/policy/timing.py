"""A host's time for a job of a batch in rounds, measured from its latest results."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from statistics import NormalDist, median, median_high, median_low
from typing import NamedTuple

MEMORY = 16
"""How many results a timing rests on."""
QUICK_FADING = 0.6
"""In finding a host's present pace, each result counts this much of the next.

So two in a row move a timing, and one does not.
"""
SLOW_FADING = 0.95
"""The same, in averaging the results that agree with that pace."""
ALIKE = 1.5
"""Results agree within this factor, or within `NOISES` usual steps from one to the next."""
NOISES = 4
HOSTS_DIFFER = 0.4
"""By how much the logarithms of hosts' times are taken to differ before any is measured."""
STARTS_DIFFER = 3
"""No host is believed to need more than this many times what the others do to start a job."""
FEWEST = 3
"""Of the results, or pairs of them, that must agree for a lesser effect to be believed."""
MOSTLY_FIXED = 0.98
"""The most of a job's time that is put down to its fixed cost."""
LEAST_SECONDS = 0.001
LONG_SECONDS = 1
"""Beside a job that runs this long, a request is little."""
RETRY_AFTER, COSTLY_RETRY_AFTER = 5, 20
"""A host that gets no jobs is tried again after this many times what a job takes it."""


@dataclass(frozen=True, slots=True)
class Timing:
    """Seconds on one slot, from handing a job out to having its result."""

    per_job: float
    per_item: float
    overhead: float = 0  # The part of `per_job` in which the job is not running.
    scatter: float = 1  # The factor by which the longer jobs have exceeded their time.
    unevenness: float = 0  # How far one item's time strays, as a part of it.
    # What it rests on.
    jobs: int = 1
    items: int = 1

    def of(self, items: float) -> float:
        return self.per_job + items * self.per_item

    def starting_within(self, seconds: float) -> "Timing":
        """With any more of the fixed cost put down to the items of its usual job."""
        excess = max(self.per_job - self.overhead - seconds, 0)
        per_item = self.per_item + excess * self.jobs / self.items
        return replace(self, per_job=self.per_job - excess, per_item=per_item)


def typical(timings: Collection[Timing]) -> Timing | None:
    """What is assumed of a host that has not been measured."""
    in_order = sorted(timings, key=lambda timing: timing.per_item)
    return in_order[len(in_order) // 2] if in_order else None


def pooled(timings: Mapping[int, Timing]) -> dict[int, Timing]:
    """Where items are uneven, a host that has had few may just have been lucky.

    So it is drawn towards the typical one, and the less the more items it has done.
    """
    if not timings:
        return {}
    start = STARTS_DIFFER * median_low(each.per_job - each.overhead for each in timings.values())
    timings = {host: timing.starting_within(start) for host, timing in timings.items()}
    usual = median_high(timing.per_item for timing in timings.values())
    variance = median(timing.unevenness for timing in timings.values()) ** 2

    def drawn(timing: Timing) -> Timing:
        doubt = variance / (variance + timing.items * HOSTS_DIFFER**2)
        return replace(timing, per_item=timing.per_item ** (1 - doubt) * usual**doubt)

    return {host: drawn(timing) for host, timing in timings.items()}


class Result(NamedTuple):
    items: int
    sent_at: float
    ran: float  # Seconds, without the loading of a warm worker.
    loaded: float = 0
    was_queued: bool = False


class Sample(NamedTuple):
    items: int
    seconds: float  # For which it ran.
    waited: float | None = None  # The rest of its turnaround, unless that says nothing.


@dataclass(frozen=True, slots=True)
class PaceRecord:
    """What a host was handed before its first result may have waited for a download, a build or a
    cold disk. Such results stand only until there is a later one, which *settles* the record.
    """

    timing: Timing | None = None
    samples: tuple[Sample, ...] = ()  # The newest first.
    trusted_from: float | None = None  # For jobs handed out since. None before any result.
    is_settled: bool = False
    at: float = 0  # Of its last result, or of the last job that it lost.
    is_missing: bool = False  # It lost a job to a copy, and has brought no result since.

    def after(self, results: Iterable[Result], now: float) -> "PaceRecord":
        samples, settled, since = self.samples, self.is_settled, self.trusted_from
        for result in results:
            is_trusted = since is not None and result.sent_at > since - LEAST_SECONDS
            if is_trusted and not settled:
                samples, settled = (), True
            if is_trusted == settled:
                samples = (_sample(result, now, settled), *samples[: MEMORY - 1])
        timing = self._fitted(samples) if samples else self.timing
        return PaceRecord(timing, samples, now if since is None else since, settled, now)

    def after_losing(self, items: int, sent_at: float, now: float) -> "PaceRecord":
        """A copy has ended first. If the host was late, that was its doing and not the job's.

        It may have slowed down or only stalled, so it is measured afresh.
        """
        record = replace(self, at=now, is_missing=True)
        if self.is_within(ALIKE, items, age := max(now - sent_at, LEAST_SECONDS)):
            return record
        since = None if self.trusted_from is None else now
        at_least = Timing(0, age / items)
        return replace(record, timing=at_least, samples=(), trusted_from=since, is_settled=False)

    def wants_trial(self, items: int, now: float, old_before: float, *, is_free: bool) -> bool:
        """Whether the host should get a job that the plan does not give it, to be measured.

        A trial ``is_free`` if a faster host may take a copy of that job.
        """
        if not self.timing or (is_free and (not self.is_settled or self._may_have_sped_up)):
            return True
        patience = RETRY_AFTER if is_free else COSTLY_RETRY_AFTER
        return self.at < min(old_before, now - patience * self.timing.of(items))

    def is_within(self, factor: float, items: int, seconds: float) -> bool:
        """Whether that is less than so many times what the host should need."""
        return self.timing is not None and seconds < factor * self.timing.of(items)

    @property
    def _may_have_sped_up(self) -> bool:
        return any(
            self.timing and ALIKE * seconds < self.timing.of(items) - self.timing.overhead
            for items, seconds, _ in _stretched(self.samples)[:1]
        )

    def _fitted(self, samples: Sequence[Sample]) -> Timing:
        """A wait that only some jobs had is the server's or the network's, and not the host's."""
        before = self.timing if self.timing and self.is_settled else Timing(0, 0)
        samples = _stretched(samples)
        waits = sorted(each.waited for each in samples if each.waited is not None)
        overhead = waits[len(waits) // 4] if waits else before.overhead
        fixed = _fixed_cost(samples, known=before.per_job - before.overhead)
        fixed = min(fixed, MOSTLY_FIXED * min(sample.seconds for sample in samples))
        alike = _alike(samples, fixed)
        seconds = sum(weight * (each.seconds - fixed) for weight, each in alike)
        per_item = seconds / sum(weight * each.items for weight, each in alike)
        misses = _misses(samples, fixed, per_item)
        return Timing(
            per_job=fixed + overhead,
            per_item=per_item,
            overhead=overhead,
            scatter=math.exp(max(sorted(misses)[(len(misses) - 1) * 7 // 8], 0)),
            unevenness=_unevenness(samples, misses),
            jobs=len(alike),
            items=sum(each.items for _, each in alike),
        )


def _sample(result: Result, now: float, is_trusted: bool) -> Sample:
    held = max(now - result.sent_at - result.loaded, LEAST_SECONDS)
    ran = min(max(result.ran, LEAST_SECONDS), held)
    return Sample(result.items, ran, held - ran if is_trusted and not result.was_queued else None)


def _stretched(samples: Sequence[Sample]) -> list[Sample]:
    """With the time for which an owner freezes the jobs, which a host does not count as run."""
    long = (each for each in samples if each.seconds >= LONG_SECONDS)
    parts = [each.waited / each.seconds for each in long if each.waited is not None]
    frozen = min(parts) if len(parts) >= FEWEST else 0
    return [
        Sample(items, seconds * (1 + frozen), waited and max(waited - seconds * frozen, 0))
        for items, seconds, waited in samples
    ]


def _fixed_cost(samples: Sequence[Sample], known: float) -> float:
    """Only jobs of unlike sizes tell it: it is where the line through two of them starts.

    Lines that are far apart tell nothing, and too few jobs would cost more than too many.
    """
    starts = sorted(
        (big.items * small.seconds - small.items * big.seconds) / (big.items - small.items)
        for small, big in combinations(sorted(samples, key=lambda each: each.items), 2)
        if big.items >= 2 * small.items
    )
    if len(starts) < FEWEST:
        return known
    low, high = starts[len(starts) // 4], starts[len(starts) * 3 // 4]
    return low if high < ALIKE * low else 0


def _misses(samples: Sequence[Sample], fixed: float, per_item: float) -> list[float]:
    return [math.log(each.seconds / (fixed + each.items * per_item)) for each in samples]


def _alike(samples: Sequence[Sample], fixed: float) -> list[tuple[float, Sample]]:
    """The results that agree with the latest, and their weights. Of uneven items, all agree."""

    def cost(per_item: float) -> float:
        misses = enumerate(_misses(samples, fixed, per_item))
        return sum(QUICK_FADING**age * abs(miss) for age, miss in misses)

    present = min(((each.seconds - fixed) / each.items for each in samples), key=cost)
    off = _misses(samples, fixed, present)
    steps = [abs(newer - older) for newer, older in pairwise(off)]
    limit = max(math.log(ALIKE), NOISES * median_low(steps or [0]))
    return [(SLOW_FADING**age, each) for age, each in enumerate(samples) if abs(off[age]) <= limit]


def _unevenness(samples: Sequence[Sample], misses: Sequence[float]) -> float:
    """From the steps between one result and the next, of which a change of pace is only one."""
    steps = [
        abs(miss - next_miss) / math.sqrt(1 / one.items + 1 / other.items)
        for (one, miss), (other, next_miss) in pairwise(zip(samples, misses, strict=True))
    ]
    return median_low(steps or [0]) / NormalDist().inv_cdf(0.75)
