"""The hosts of each search. Of a big pool it takes a few for each unit, so it stays quick."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from scheduler.policy.placement import model
from scheduler.policy.placement.circles import Circle, Pool
from scheduler.policy.placement.facts import Offer, Problem
from scheduler.policy.placement.seating import seat
from scheduler.policy.placement.units import SENDS, Unit, candidates, joined

FEW_HOSTS = 48
HOSTS_FOR_A_UNIT = 2


class Shortlist(NamedTuple):
    hosts: Sequence[Offer]
    is_whole: bool  # No host that might have done was left out.


def shortlists(
    problem: Problem, units: Sequence[Unit], is_promising: Callable[[float], bool]
) -> Iterator[Shortlist]:
    """One for each circle whose least time ``is_promising`` when its turn comes.

    A graph in several pieces may be in several circles, so it gets one list of them all.
    """
    if not problem.hosts:
        return
    ties = ((number, tie.other) for number, unit in enumerate(units) for tie in unit.ties)
    pieces = joined(len(units), ties)
    if len(pieces) == len(units):
        yield _thinned(problem, units, range(len(units)), problem.hosts)
    elif len(pieces) > 1:
        yield from _for_pieces(problem, units, pieces)
    else:
        for least_seconds, circle in Pool(problem.hosts).possible(units):
            if is_promising(least_seconds):
                yield _thinned(problem, units, pieces[0], circle.hosts)


def _for_pieces(
    problem: Problem, units: Sequence[Unit], pieces: list[list[int]]
) -> Iterator[Shortlist]:
    guests: defaultdict[Circle, list[int]] = defaultdict(list)
    pool, is_whole = Pool(problem.hosts), True
    for piece in pieces:
        if not (possible := pool.possible([units[number] for number in piece])):
            return
        wanted = FEW_HOSTS + HOSTS_FOR_A_UNIT * len(units)
        for _, circle in possible:
            if wanted <= 0:
                is_whole = False
                break
            wanted -= len(circle.hosts)
            guests[circle] += piece
    lists = [_thinned(problem, units, numbers, circle.hosts) for circle, numbers in guests.items()]
    hosts = [host for each in lists for host in each.hosts]
    yield Shortlist(hosts, is_whole and all(each.is_whole for each in lists))


def _thinned(
    problem: Problem, units: Sequence[Unit], numbers: Sequence[int], hosts: Sequence[Offer]
) -> Shortlist:
    """Where the units are now, seats for them all, the roomiest, and the cheapest for each."""
    if len(hosts) <= FEW_HOSTS:
        return Shortlist(hosts, is_whole=True)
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
    is_whole = all(map(kept.issuperset, choices.values()))
    return Shortlist([hosts[at] for at in sorted(kept)], is_whole)
