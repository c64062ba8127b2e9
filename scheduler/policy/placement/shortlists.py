"""The hosts of each search. Of a big pool it takes a few for each unit, so it stays quick."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from scheduler.policy.placement import circles, model
from scheduler.policy.placement.facts import Offer, Problem
from scheduler.policy.placement.seating import seat
from scheduler.policy.placement.units import SENDS, Unit, candidates, joined

FEW_HOSTS = 48
HOSTS_FOR_A_UNIT = 2


class Shortlist(NamedTuple):
    hosts: list[Offer]
    is_whole: bool  # No host that might have done was left out.


def shortlists(
    problem: Problem, units: Sequence[Unit], is_promising: Callable[[float], bool]
) -> Iterator[Shortlist]:
    """One for each circle whose least time ``is_promising`` when its turn comes.

    A graph in several pieces may be in several circles, so it gets one list of them all.
    """
    ties = ((number, tie.other) for number, unit in enumerate(units) for tie in unit.ties)
    pieces = joined(len(units), ties)
    if len(pieces) > 1:
        yield from _for_pieces(problem, units, pieces)
        return
    for circle in circles.possible(units, problem.hosts):
        if is_promising(circle.least_seconds):
            hosts = _thinned(problem, units, pieces[0], circle.hosts)
            yield Shortlist(hosts, len(hosts) == len(circle.hosts))


def _for_pieces(
    problem: Problem, units: Sequence[Unit], pieces: list[list[int]]
) -> Iterator[Shortlist]:
    members: dict[Hashable, list[Offer]] = {}
    guests, is_whole = defaultdict(list), True
    for piece in pieces:
        possible = circles.possible([units[number] for number in piece], problem.hosts)
        if not possible:
            return
        wanted = FEW_HOSTS + HOSTS_FOR_A_UNIT * len(units)
        for circle in possible:
            if wanted <= 0:
                is_whole = False
                break
            wanted -= len(circle.hosts)
            members[circle.key] = circle.hosts
            guests[circle.key] += piece
    hosts = [h for key in members for h in _thinned(problem, units, guests[key], members[key])]
    yield Shortlist(hosts, is_whole and len(hosts) == sum(map(len, members.values())))


def _thinned(
    problem: Problem, units: Sequence[Unit], numbers: list[int], hosts: list[Offer]
) -> list[Offer]:
    """Where the units are now, seats for them all, the roomiest, and the cheapest for each."""
    if len(hosts) <= FEW_HOSTS:
        return hosts
    guests = [units[number] for number in numbers]
    choices = dict(zip(numbers, candidates(guests, hosts), strict=True))
    homes = {unit.home for unit in guests}
    kept = {at for at, host in enumerate(hosts) if host.id in homes}
    kept.update(seat(guests, hosts, list(choices.values())).hosts.values())
    powers = [model.power(host) for host in hosts]
    roomy = heapq.nlargest(4, range(len(hosts)), key=lambda at: (hosts[at].room.cpus, powers[at]))
    kept.update(roomy)  # Stages that share a host pass items for nothing.
    guessed = [1 / max(host.bandwidth, 1) for host in hosts]

    @cache
    def ways(pin: int, side: int) -> list[float]:
        if side == SENDS:
            return [model.byte_seconds(problem, host, hosts[pin]) for host in hosts]
        return [model.byte_seconds(problem, hosts[pin], host) for host in hosts]

    share = max(HOSTS_FOR_A_UNIT, FEW_HOSTS // len(guests))
    for number in sorted(numbers, key=lambda n: -units[n].work):
        unit, new = units[number], [at for at in choices[number] if at not in kept]
        pinned = [tie for tie in unit.ties if len(choices[tie.other]) == 1]
        size = sum(tie.size for tie in unit.ties if tie not in pinned)
        costs = [
            max(unit.work / powers[at], unit.longest / hosts[at].speed) + size * guessed[at]
            for at in new
        ]
        for tie in pinned if len(new) > share else ():
            way = ways(choices[tie.other][0], tie.side)
            costs = [cost + tie.size * way[at] for cost, at in zip(costs, new, strict=True)]
        kept.update(at for _, at in heapq.nsmallest(share, zip(costs, new, strict=True)))
    return [hosts[at] for at in sorted(kept)]
