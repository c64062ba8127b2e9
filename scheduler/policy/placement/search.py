"""Looking for a placement in which no term of the model reaches a limit.

Each unit takes its cheapest host, and that strikes from the others' candidates the hosts that are
then too full, or too far. A unit that is left with none sends the search back.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from scheduler.policy.placement.ground import Ground, members
from scheduler.policy.placement.units import SENDS, Unit, ranked
from scheduler.policy.sizes import Size


class Found(NamedTuple):
    seconds: float
    hosts: dict[int, int]  # Each unit's position on the ground.


@dataclass(slots=True)
class _Loads:
    """What the units that are placed so far take of each host."""

    seconds: float  # The largest term.
    hosts: dict[int, int]
    rooms: list[Size]
    work: list[float]
    traffic: tuple[list[float], list[float]]  # Seconds of sending, and of receiving.


class Search:
    """It learns from one try to the next which units are hard to place."""

    def __init__(self, units: Sequence[Unit], ground: Ground, seed: int) -> None:
        self.units, self.ground = units, ground
        positions = {host.id: at for at, host in enumerate(ground.hosts)}
        self.homes = {n: positions[u.home] for n, u in enumerate(units) if u.home in positions}
        self.steps = 0  # How often it has tried a unit on a host.
        self._order = ranked(units, ground.shared.usual, ground.ways[SENDS][0].usual, seed)
        self._blame = [1.0] * len(units)
        # The same few rooms and masks come up again and again.
        self._minus, self._covers = cache(Size.minus), cache(Size.covers)
        self._members = cache(lambda mask: list(members(mask)))
        self._with_neighbours = [{n, *(tie.other for tie in u.ties)} for n, u in enumerate(units)]
        self._fewest_cpus = min(unit.size.cpus for unit in units)

    def within(
        self,
        limit: float,
        steps: int,
        liked: Mapping[int, int] | None = None,
        *,
        by_rank: bool = False,
    ) -> Found | None:
        """A unit tries its ``liked`` host first, and those that others like last.

        Unless they go ``by_rank``, the next unit is the one with fewest hosts for its failures.
        """
        self._limit, self._last_step, self._by_rank = limit, self.steps + steps, by_rank
        self._liked = liked or {}
        ground, idle = self.ground, [0.0] * len(self.ground.hosts)
        open_hosts = {
            number: ground.masks[number]
            & ground.shared.below(limit / self.units[number].work)
            & ground.alone.below(limit / self.units[number].longest)
            for number in self._order
        }
        rooms = [host.room for host in ground.hosts]
        return self._extend(_Loads(0, {}, rooms, idle, (idle, idle)), open_hosts)

    @property
    def gave_up(self) -> bool:
        """If it found nothing and did not give up, there is nothing within that limit."""
        return self.steps >= self._last_step

    def _extend(self, loads: _Loads, open_hosts: dict[int, int]) -> Found | None:
        if not open_hosts:
            return Found(loads.seconds, loads.hosts)
        number = self._next_unit(open_hosts)
        for at in self._cheapest_first(loads, number, open_hosts[number]):
            if self.steps >= self._last_step:
                break
            self.steps += 1
            if not (after := self._with(loads, number, at)):
                self._blame[number] += 0.5
                continue
            left = self._narrowed(after, number, open_hosts)
            if 0 in left.values():
                self._blame[number] += 1
                for other, mask in left.items():
                    if not mask:
                        self._blame[other] += 1
            elif found := self._extend(after, left):
                return found
        return None

    def _next_unit(self, open_hosts: dict[int, int]) -> int:
        if self._by_rank:
            return next(iter(open_hosts))
        blame, fewest, chosen = self._blame, math.inf, 0
        for number, mask in open_hosts.items():
            if (choice := mask.bit_count() / blame[number]) < fewest:
                fewest, chosen = choice, number
        return chosen

    def _cheapest_first(self, loads: _Loads, number: int, mask: int) -> list[int]:
        """The cost is that of computing, and of the transfers with units that are placed."""
        if not mask & (mask - 1):
            return [mask.bit_length() - 1] if mask else []
        unit, ground, work = self.units[number], self.ground, loads.work
        shared, alone = ground.shared.costs, ground.alone.costs
        transfers = [
            (size, ground.ways[1 - side][loads.hosts[other]].costs)
            for other, size, side in unit.ties
            if other in loads.hosts
        ]
        costs = {}
        for at in self._members(mask):
            together, by_itself = (work[at] + unit.work) * shared[at], unit.longest * alone[at]
            cost = together if together > by_itself else by_itself
            for size, way in transfers:
                cost += size * way[at]
            costs[at] = cost
        order = sorted(costs, key=costs.__getitem__)
        if self._liked:
            own, taken = self._liked.get(number), set(self._liked.values())
            order.sort(key=lambda at: (at != own, at in taken))
        return order

    def _with(self, loads: _Loads, number: int, at: int) -> _Loads | None:
        """None if its transfers together reach the limit."""
        unit, ground, hosts = self.units[number], self.ground, loads.hosts
        work, traffic = loads.work.copy(), (loads.traffic[0].copy(), loads.traffic[1].copy())
        work[at] += unit.work
        computing = work[at] * ground.shared.costs[at], unit.longest * ground.alone.costs[at]
        terms = [loads.seconds, *computing]
        for other, size, side in unit.ties:
            if other in hosts:
                there, own, theirs = hosts[other], traffic[side], traffic[1 - side]
                transfer = size * ground.ways[1 - side][there].costs[at]
                own[at] += transfer
                theirs[there] += transfer
                terms += own[at], theirs[there]
        if (seconds := max(terms)) >= self._limit:
            return None
        rooms = loads.rooms.copy()
        rooms[at] = self._minus(rooms[at], unit.size)
        return _Loads(seconds, hosts | {number: at}, rooms, work, traffic)

    def _narrowed(self, loads: _Loads, number: int, open_hosts: dict[int, int]) -> dict[int, int]:
        """What is open to the other units, now that this one is placed."""
        units, at = self.units, loads.hosts[number]
        room, elsewhere = loads.rooms[at], ~(1 << at)
        if room.cpus < self._fewest_cpus:
            left = {other: mask & elsewhere for other, mask in open_hosts.items()}
        else:
            spare = self._limit / self.ground.shared.costs[at] - loads.work[at]
            left = open_hosts.copy()
            for other, mask in left.items():
                if mask >> at & 1 and not (
                    units[other].work < spare and self._covers(room, units[other].size)
                ):
                    left[other] = mask & elsewhere
        del left[number]
        self._keep_near(loads, number, left)
        return left

    def _keep_near(self, loads: _Loads, number: int, left: dict[int, int]) -> None:
        """Strike the hosts that it, or a neighbour, has no time to send to or to receive from."""
        units, hosts, ways = self.units, loads.hosts, self.ground.ways
        for placed in self._with_neighbours[number]:
            if placed in hosts:
                at = hosts[placed]
                for other, size, side in units[placed].ties:
                    if other in left:
                        spare = self._limit - loads.traffic[side][at]
                        left[other] &= ways[side][at].below(spare / size)
