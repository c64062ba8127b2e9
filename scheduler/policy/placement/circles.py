"""Stages that edges join must all be in one circle of hosts. Which circles are worth a search?"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache

from scheduler.policy.placement import model
from scheduler.policy.placement.facts import Offer
from scheduler.policy.placement.seating import total
from scheduler.policy.placement.units import Unit, candidates


class Circle:
    def __init__(self, hosts: list[Offer]) -> None:
        self.hosts = hosts
        self.room = total([host.room for host in hosts])
        self._powers = sorted(map(model.power, hosts), reverse=True)
        self._speed = max(host.speed for host in hosts)

    def least_seconds(self, units: int, work: float, longest: float) -> float:
        """No placement of so many units is faster."""
        return max(work / sum(self._powers[:units]), longest / self._speed)


class Pool:
    def __init__(self, hosts: Sequence[Offer]) -> None:
        self._hosts = hosts
        grouped: defaultdict[Hashable, list[Offer]] = defaultdict(list)
        for host in hosts:
            grouped[(None, host.id) if host.circle is None else host.circle].append(host)
        self._circles = [Circle(members) for members in grouped.values()]
        self._numbers = {h.id: n for n, circle in enumerate(self._circles) for h in circle.hosts}

    def possible(self, units: Sequence[Unit]) -> list[tuple[float, Circle]]:
        """The circles that might hold all these units, each with its least time.

        Those that they are in now come first, and then the most promising.
        """
        hosts, numbers = self._hosts, self._numbers
        reached = cache(lambda positions: {numbers[hosts[at].id] for at in positions})
        common = set.intersection(*map(reached, candidates(units, hosts)))
        homes = {numbers[unit.home] for unit in units if unit.home in numbers}
        size, work = total([unit.size for unit in units]), sum(unit.work for unit in units)
        longest = max(unit.longest for unit in units)
        ranks = sorted(
            (number not in homes, circle.least_seconds(len(units), work, longest), number)
            for number in common
            if (circle := self._circles[number]).room.covers(size)
        )
        return [(seconds, self._circles[number]) for _, seconds, number in ranks]
