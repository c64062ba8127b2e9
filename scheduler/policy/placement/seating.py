"""Finding room for all units at once, whatever that does to their speed or to their edges."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from scheduler.policy.placement.facts import Offer
from scheduler.policy.placement.units import Unit
from scheduler.policy.sizes import Size


class Seats(NamedTuple):
    """If some have no host, ``too_many`` are units that provably cannot all have one, or none."""

    hosts: dict[int, int]
    too_many: Collection[int] = ()


def seat(
    units: Sequence[Unit], hosts: Sequence[Offer], candidates: Sequence[Sequence[int]]
) -> Seats:
    """The biggest first, and one that finds no room has others move over.

    With units of one size this is a bipartite matching, and always has the answer.
    """
    seating = _Seating(units, hosts, candidates)
    for number in sorted(range(len(units)), key=lambda n: units[n].size, reverse=True):
        rivals = {number}
        if not seating.make_room(number, rivals):
            suspects = rivals, [*seating.seats, number], range(len(units))
            return Seats(seating.seats, next(filter(seating.are_too_many, suspects), ()))
    return Seats(seating.seats)


def total(sizes: Collection[Size]) -> Size:
    return Size(*map(sum, zip(*sizes, strict=True)))


class _Seating:
    def __init__(
        self, units: Sequence[Unit], hosts: Sequence[Offer], candidates: Sequence[Sequence[int]]
    ) -> None:
        self._sizes, self._hosts, self._candidates = [u.size for u in units], hosts, candidates
        self._rooms = [host.room for host in hosts]
        self._seated: defaultdict[int, set[int]] = defaultdict(set)
        self.seats: dict[int, int] = {}

    def make_room(self, number: int, asked: set[int]) -> bool:
        size = self._sizes[number]
        for at in self._candidates[number]:
            if self._rooms[at].covers(size):
                self._sit(number, at)
                return True
        for at in self._candidates[number]:
            for other in sorted(self._seated[at] - asked):
                if other not in asked and self._rooms[at].plus(self._sizes[other]).covers(size):
                    asked.add(other)
                    self._rise(other)
                    self._sit(number, at)
                    if self.make_room(other, asked):
                        return True
                    self._rise(number)
                    self._sit(other, at)
        return False

    def _sit(self, number: int, at: int) -> None:
        self.seats[number] = at
        self._seated[at].add(number)
        self._rooms[at] = self._rooms[at].minus(self._sizes[number])

    def _rise(self, number: int) -> None:
        at = self.seats.pop(number)
        self._seated[at].remove(number)
        self._rooms[at] = self._rooms[at].plus(self._sizes[number])

    def are_too_many(self, numbers: Collection[int]) -> bool:
        """They need more of something than all their hosts have, or more seats."""
        sizes = [self._sizes[number] for number in numbers]
        reached = set[int]().union(*(self._candidates[number] for number in numbers))
        rooms, least = [self._hosts[at].room for at in reached], Size.least(sizes)
        seats = sum(least.times_in(room, 1) for room in rooms)
        return seats < len(sizes) or not total(rooms).covers(total(sizes))
