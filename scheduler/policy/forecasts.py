"""When a batch will end. The range comes from how far off earlier forecasts were."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import AttemptFacts, BatchFacts

HISTORY = 200
"""How many earlier forecasts are remembered."""
_ASSUMED = [0.6, 0.75, 0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.25, 1.45, 1.8]
"""Actual over forecast time, for a site with no history yet."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """Seconds from now. The truth should lie between ``soonest`` and ``latest`` 4 times in 5."""

    soonest: float
    likely: float
    latest: float


@dataclass(frozen=True, slots=True)
class Calibration:
    low: float
    middle: float
    high: float

    @classmethod
    def of(cls, ratios: Sequence[float]) -> "Calibration":
        ordered = sorted([*_ASSUMED, *ratios[-HISTORY:]])
        return cls(*(ordered[round(part * (len(ordered) - 1))] for part in (0.1, 0.5, 0.9)))

    def forecast(self, modelled: float) -> Forecast:
        return Forecast(modelled * self.low, modelled * self.middle, modelled * self.high)


def seconds_to_room(
    batches: Iterable[BatchFacts],
    attempts: Mapping[int, Sequence[AttemptFacts]],
    hosts: Capacity,
    now: float,
) -> float:
    """How long until a core is free. An attempt that is overdue is given a tenth of its age."""
    live = [(batch, attempt) for batch in batches for attempt in attempts.get(batch.id, ())]
    if not live or sum(batch.cpus for batch, _ in live) < hosts.cpus:
        return 0
    return min(
        max(a.sent_at + a.host.turnaround(batch.job_seconds) - now, (now - a.sent_at) / 10)
        for batch, a in live
    )


def modelled_seconds(
    batch: BatchFacts,
    needed: float,
    attempts: Sequence[AttemptFacts],
    hosts: Capacity,
    now: float,
) -> float:
    """The time until the jobs are back: those that are out, and those that wait for ``needed``."""
    turnaround = batch.usual_turnaround or batch.job_seconds / hosts.pace_of_fastest(0.5)
    if not attempts:
        return needed
    # The slowest tenth will be overtaken by copies.
    ends = sorted(a.sent_at + a.host.turnaround(batch.job_seconds) - now for a in attempts)
    back = max(ends[len(ends) * 9 // 10], needed if batch.waiting else turnaround / 4)
    # Where hosts come and go, the last jobs take a few tries.
    absence = 1 - sum(a.host.availability for a in attempts) / len(attempts)
    return back + 2 * absence * turnaround
