"""The hosts that one search chooses among, known by their positions.

A set of them is a *mask*, an int with a bit for each, so that one `&` filters them all.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate

from scheduler.policy.placement import model
from scheduler.policy.placement.facts import Offer, Problem
from scheduler.policy.placement.units import RECEIVES, SENDS, Unit, candidates


def members(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class Scale:
    """A cost for each host, and the mask of those that are below any cost."""

    __slots__ = ("_masks", "costs", "ordered")

    def __init__(self, costs: list[float]) -> None:
        order = sorted(range(len(costs)), key=costs.__getitem__)
        self.costs, self.ordered = costs, sorted(costs)
        self._masks = [0, *accumulate([1 << at for at in order])]

    def below(self, cost: float) -> int:
        return self._masks[bisect_left(self.ordered, cost)]

    @property
    def usual(self) -> float:
        return self.ordered[bisect_left(self.ordered, math.inf) // 2]


class Ways(dict[int, Scale]):
    """The seconds that a byte takes from each host, or to it. They are asked for when needed."""

    def __init__(self, problem: Problem, hosts: Sequence[Offer], side: int) -> None:
        self._problem, self._hosts, self._side = problem, hosts, side

    def __missing__(self, at: int) -> Scale:
        problem, here = self._problem, self._hosts[at]
        if self._side == SENDS:
            costs = [model.byte_seconds(problem, here, there) for there in self._hosts]
        else:
            costs = [model.byte_seconds(problem, there, here) for there in self._hosts]
        self[at] = Scale(costs)
        return self[at]


class Ground:
    """``shared`` and ``alone`` are the seconds that work takes on all free cores, and on one."""

    def __init__(self, problem: Problem, units: Sequence[Unit], hosts: Sequence[Offer]) -> None:
        self.hosts = hosts
        self.shared = Scale([1 / model.power(host) for host in hosts])
        self.alone = Scale([1 / host.speed for host in hosts])
        self.ways = [Ways(problem, hosts, side) for side in (SENDS, RECEIVES)]
        self.candidates = candidates(units, hosts)
        mask = cache(lambda positions: sum(1 << at for at in positions))
        self.masks: list[int] = [mask(positions) for positions in self.candidates]
