"""Where the time of work in rounds goes, and how much more it will take.

The model is Buaklee, Tracy, Vernon and Wright's (ICS 2002): the master's time, plus rounds times
the slowest host's. They could neglect messages and queues; a shared pool cannot, so that is a term.
"""

import heapq
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scheduler.policy.forecasts import Forecast

RECENT = 20
"""How many of the latest rounds a forecast goes by."""
FOUR_IN_FIVE = 1.28
"""Standard deviations to either side."""
LEAST_SPREAD, ASSUMED_SPREAD = 0.05, 0.25
"""As parts of a round's time. The second stands in until there are two rounds to compare."""


@dataclass(frozen=True, slots=True)
class Spent:
    """Seconds. No moment counts twice, so those of rounds add up even if the rounds overlap."""

    script: float = 0  # With no round under way.
    slowest: float = 0  # With the slowest host of a round at work.
    overhead: float = 0  # Waiting for a slot, messages, and attempts that were lost.

    @property
    def seconds(self) -> float:
        return self.script + self.slowest + self.overhead

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.script + other.script, self.slowest + other.slowest, self.overhead + other.overhead
        )


@dataclass(frozen=True, slots=True)
class RoundTime:
    spent: Spent = Spent()
    slowest_host: str = ""
    host_seconds: float = 0  # More than ``spent.slowest`` if another round hid part of it.


def host_seconds(jobs: Iterable[float], slots: int) -> float:
    """How long a host needs for jobs of these lengths, each taking the first free slot."""
    free: list[float] = []
    for seconds in jobs:
        start = heapq.heappop(free) if len(free) >= max(slots, 1) else 0
        heapq.heappush(free, start + seconds)
    return max(free, default=0)


def spent(last_end: float, busy_from: float, end: float, slowest: float) -> Spent:
    """Share out the time from the end of one round to the end of whichever ends next.

    ``busy_from`` is when the oldest of the rounds that had yet to end was added.
    """
    whole = max(end - last_end, 0)
    script = min(max(busy_from - last_end, 0), whole)
    working = min(slowest, whole - script)
    return Spent(script, working, whole - script - working)


def next_round(recent: Sequence[RoundTime], planned: float | None) -> Spent:
    """What one more round should add. ``planned`` is its slowest host's time, on today's hosts."""
    script = _usual([each.spent.script for each in recent])
    slowest = _usual([each.spent.slowest for each in recent])
    overhead = _usual([each.spent.overhead for each in recent])
    if planned is not None and (whole := sum(each.host_seconds for each in recent)):
        # Where rounds overlap, only part of each one's time is added to the total.
        slowest = planned * sum(each.spent.slowest for each in recent) / whole
    return Spent(script, slowest, overhead)


def forecast(
    recent: Sequence[RoundTime], each: Spent, left: int, waited: float, sizes: Sequence[float] = ()
) -> Forecast:
    """Until ``left`` more rounds have ended, given the seconds since the last one did.

    ``sizes`` are of those that are under way, as multiples of the usual.
    """
    begun = [each.seconds + (size - 1) * each.slowest for size in sizes] or [each.seconds]
    likely = max(sum(begun) - waited, 0) + (left - len(begun)) * each.seconds
    times = _capped([past.spent.seconds for past in recent])
    spread = statistics.stdev(times) if len(times) > 1 else ASSUMED_SPREAD * each.seconds
    # Rounds vary, and their mean is known only as well as so few rounds tell it.
    error = FOUR_IN_FIVE * spread * math.sqrt(left + left**2 / len(times))
    error = max(error, LEAST_SPREAD * likely)
    latest = likely + error
    return Forecast(likely**2 / latest if latest else 0, likely, latest)  # By the same factor.


def _usual(values: list[float]) -> float:
    return statistics.fmean(_capped(values))


def _capped(values: list[float]) -> list[float]:
    """What happened once, such as a lost host or a restart of the script, is not expected again."""
    ceiling = sorted(values)[-2] if len(values) > 2 else math.inf
    return [min(value, ceiling) for value in values]
