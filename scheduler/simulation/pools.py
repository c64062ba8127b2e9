"""Pools of hosts, drawn from measured speeds or from a synthetic spread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random
from statistics import median

from scheduler.simulation.availability import Availability
from scheduler.simulation.scenario import Machine

STEADY_CPUS = 4
STEADY_SPREAD, VOLUNTEER_SPREAD = 0.25, 0.8
"""The deviation of the logarithm of speed. Among volunteers, 1 in 10 is 2.8 times the median."""
FEWEST_HOSTS = 10


@dataclass(frozen=True)
class Population:
    availability: Availability
    speeds: Sequence[float] = ()  # In any unit: the median becomes speed 1.
    size: int | None = None  # Overrides the workload's choice.

    def hosts(self, count: int, rng: Random) -> list[Machine]:
        return list(islice(self._machines(rng), self.size or count))

    def hosts_with_power(self, power: float, rng: Random) -> list[Machine]:
        if self.size:
            return self.hosts(self.size, rng)
        pool: list[Machine] = []
        machines = self._machines(rng)
        while power > 0 or len(pool) < FEWEST_HOSTS:
            pool.append(machine := next(machines))
            power -= machine.speed * machine.cpus * self.availability.on_fraction
        return pool

    def _machines(self, rng: Random) -> Iterator[Machine]:
        steady = self.availability is Availability.STEADY
        cpus, spread = (STEADY_CPUS, STEADY_SPREAD) if steady else (1, VOLUNTEER_SPREAD)
        while not self.speeds:
            yield Machine(rng.lognormvariate(0, spread), cpus)
        unit = median(self.speeds)
        while True:
            for speed in rng.sample(self.speeds, len(self.speeds)):
                yield Machine(speed / unit, cpus)
