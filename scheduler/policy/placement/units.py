"""Stages that must share a host are placed as one *unit*."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from hashlib import blake2s
from itertools import filterfalse
from typing import NamedTuple

from scheduler.policy.placement.facts import Offer, Problem, StageFacts
from scheduler.policy.sizes import Size

SENDS, RECEIVES = 0, 1

_NEXT_TO_NOTHING = 1e-15
"""In place of no work or no bytes, so that one can divide by it, or multiply it by infinity."""


class Tie(NamedTuple):
    """All the edges in one direction between a unit and another."""

    other: int
    size: float
    side: int  # Whether this unit SENDS or RECEIVES.


@dataclass(slots=True)
class Unit:
    stages: list[int]
    work: float
    longest: float  # The most that any of its stages takes on the cores that it asks for.
    size: Size
    allowed: frozenset[int] | None
    home: int | None  # The id of the host that it is on now.
    ties: list[Tie]


def gather(problem: Problem) -> list[Unit]:
    """In the order of their first stages."""
    stages = problem.stages
    pairs = ((one, other) for one, stage in enumerate(stages) for other in stage.beside)
    alone = [_unit(number, stage) for number, stage in enumerate(stages)]
    units = [reduce(_merged, [alone[n] for n in group]) for group in joined(len(stages), pairs)]
    unit_of = {stage: number for number, unit in enumerate(units) for stage in unit.stages}
    sizes: defaultdict[tuple[int, int], float] = defaultdict(float)
    for edge in problem.edges:
        sizes[unit_of[edge.source], unit_of[edge.target]] += edge.size or _NEXT_TO_NOTHING
    for (source, target), size in sizes.items():
        if source != target:
            units[source].ties.append(Tie(target, size, SENDS))
            units[target].ties.append(Tie(source, size, RECEIVES))
    return units


def joined(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """The numbers below ``count``, in the groups that the pairs make."""
    groups = [[number] for number in range(count)]
    for one, other in pairs:
        if groups[one] is not groups[other]:
            both = sorted(groups[one] + groups[other])
            for number in both:
                groups[number] = both
    return [group for number, group in enumerate(groups) if group[0] == number]


def _unit(number: int, stage: StageFacts) -> Unit:
    allowed = None if stage.allowed is None else frozenset(stage.allowed)
    if stage.is_fixed and stage.host is not None:
        allowed = _common(allowed, frozenset([stage.host]))
    work = stage.work or _NEXT_TO_NOTHING
    return Unit([number], work, work / stage.size.cpus, stage.size, allowed, stage.host, [])


def _merged(one: Unit, other: Unit) -> Unit:
    return Unit(
        stages=one.stages + other.stages,
        work=one.work + other.work,
        longest=max(one.longest, other.longest),
        size=one.size.plus(other.size),
        allowed=_common(one.allowed, other.allowed),
        home=other.home if one.home is None else one.home,
        ties=[],
    )


def _common(one: frozenset[int] | None, other: frozenset[int] | None) -> frozenset[int] | None:
    return other if one is None else one if other is None else one & other


def candidates(units: Sequence[Unit], hosts: Sequence[Offer]) -> list[tuple[int, ...]]:
    """For each unit, the positions of the hosts that could take it if it were alone."""
    biggest = Size(*map(max, zip(*(unit.size for unit in units), strict=True)))
    small = [at for at, host in enumerate(hosts) if not host.room.covers(biggest)]

    @cache
    def roomy(size: Size) -> tuple[int, ...]:
        too_small = {at for at in small if not hosts[at].room.covers(size)}
        return tuple(filterfalse(too_small.__contains__, range(len(hosts))))

    return [
        roomy(unit.size)
        if unit.allowed is None
        else tuple(at for at in roomy(unit.size) if hosts[at].id in unit.allowed)
        for unit in units
    ]


def ranked(units: Sequence[Unit], work_seconds: float, byte_seconds: float, seed: int) -> list[int]:
    """The neediest first: those that would take longest on a usual host, with a usual link.

    Of equals, the one with the longer way to an exit (its *blevel*) leads, and then chance.
    """
    needs = [work_seconds * u.work + byte_seconds * sum(tie.size for tie in u.ties) for u in units]
    levels = [0.0] * len(units)
    for number in reversed(range(len(units))):
        later = (levels[tie.other] for tie in units[number].ties if tie.side == SENDS)
        levels[number] = needs[number] + max(later, default=0)
    return sorted(range(len(units)), key=lambda n: (-needs[n], -levels[n], _lot(seed, n)))


def _lot(seed: int, number: int) -> bytes:
    return blake2s(b"%d %d" % (seed, number)).digest()
