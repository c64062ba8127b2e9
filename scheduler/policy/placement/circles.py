"""Stages that edges join must all be in one circle of hosts. Which circles are worth a search?"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from scheduler.policy.placement import model
from scheduler.policy.placement.facts import Offer
from scheduler.policy.placement.seating import total
from scheduler.policy.placement.units import Unit, candidates


class Circle(NamedTuple):
    key: Hashable
    hosts: list[Offer]
    least_seconds: float  # No placement in it is faster.


def possible(units: Sequence[Unit], hosts: Sequence[Offer]) -> list[Circle]:
    """Those that might hold all these units: first where they are now, then the most promising."""
    keys = [(None, host.id) if host.circle is None else host.circle for host in hosts]
    reached = cache(lambda positions: {keys[at] for at in positions})
    common = set.intersection(*map(reached, candidates(units, hosts)))
    grouped = defaultdict(list)
    for key, host in zip(keys, hosts, strict=True):
        if key in common:
            grouped[key].append(host)

    size, work = total([unit.size for unit in units]), sum(unit.work for unit in units)
    longest, homes = max(unit.longest for unit in units), {unit.home for unit in units}
    found = []
    for key, members in grouped.items():
        if total([host.room for host in members]).covers(size):
            power = sum(sorted(map(model.power, members))[-len(units) :])
            speed = max(host.speed for host in members)
            found.append(Circle(key, members, max(work / power, longest / speed)))
    return sorted(found, key=lambda c: (all(h.id not in homes for h in c.hosts), c.least_seconds))
