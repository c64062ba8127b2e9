"""A set of hosts, summed up in a few classes of pace so that a batch is planned in a few steps."""

from collections.abc import Iterable
from dataclasses import dataclass

from scheduler.policy.facts import HostFacts

CLASSES = 20
FAST_FRACTION, FEWEST_FAST_HOSTS = 0.05, 10


@dataclass(frozen=True, slots=True)
class Tier:
    """All the hosts whose pace is at least ``pace``."""

    pace: float
    cpus: int
    power: float  # Work each second.
    hosts: int = 1


@dataclass(frozen=True, slots=True)
class Capacity:
    tiers: tuple[Tier, ...] = ()  # Each includes the faster ones before it.

    @classmethod
    def of(cls, hosts: Iterable[HostFacts]) -> "Capacity":
        return cls.of_groups((host.pace, host.cpus, 1) for host in hosts)

    @classmethod
    def of_groups(cls, groups: Iterable[tuple[float, int, int]]) -> "Capacity":
        """From groups of hosts: the pace that they all reach, their cores, and their number."""
        paces = sorted((group for group in groups if group[1]), reverse=True)
        step = sum(cpus for _, cpus, _ in paces) / CLASSES
        tiers: list[Tier] = []
        all_cpus, all_hosts, power = 0, 0, 0.0
        for number, (pace, cpus, hosts) in enumerate(paces, 1):
            all_cpus, all_hosts, power = all_cpus + cpus, all_hosts + hosts, power + cpus * pace
            if all_cpus >= step * (len(tiers) + 1) or number == len(paces):
                tiers.append(Tier(pace, all_cpus, power, all_hosts))
        return cls(tuple(tiers))

    @property
    def power(self) -> float:
        return self.tiers[-1].power if self.tiers else 0

    @property
    def cpus(self) -> int:
        return self.tiers[-1].cpus if self.tiers else 0

    @property
    def fast_pace(self) -> float:
        """The pace of the few fastest cores. In a small pool, where one host may be the very
        one that is stuck, it is the pace that most hosts reach.
        """
        hosts = min(FEWEST_FAST_HOSTS, self.tiers[-1].hosts // 2 + 1)
        enough = next(tier.pace for tier in self.tiers if tier.hosts >= hosts)
        return min(enough, self.pace_of_fastest(FAST_FRACTION))

    def pace_of_fastest(self, fraction: float) -> float:
        """The pace that the fastest ``fraction`` of the cores reach."""
        wanted = fraction * self.cpus
        return next((tier.pace for tier in self.tiers if tier.cpus >= wanted), 1)
