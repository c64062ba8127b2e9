"""The best placement that a bounded search of each shortlist finds."""

import math
from collections.abc import Sequence

from scheduler.policy.placement import improving
from scheduler.policy.placement.facts import Placement, Problem
from scheduler.policy.placement.fitting import Effort, fit
from scheduler.policy.placement.ground import Ground
from scheduler.policy.placement.search import Search
from scheduler.policy.placement.shortlists import shortlists
from scheduler.policy.placement.units import Unit

MOST_CIRCLES = 4
"""It looks no further once the pipeline has fitted in so many."""


def find(
    problem: Problem, units: Sequence[Unit], effort: Effort, seed: int = 0, *, improve: bool = False
) -> Placement | None:
    best, limit, fitted = None, math.inf, 0

    def is_promising(least_seconds: float) -> bool:
        return least_seconds < limit

    for hosts, is_whole in shortlists(problem, units, is_promising):
        search = Search(units, Ground(problem, units, hosts), seed)
        if not (found := fit(search, effort)):
            effort.left -= len(hosts) * (len(hosts) + len(units))
            effort.has_doubts |= not is_whole
            continue
        if improve:
            found = improving.improve(search, found)
        if found.seconds < limit:
            ids = {s: hosts[at].id for n, at in found.hosts.items() for s in units[n].stages}
            best = tuple(ids[stage] for stage in range(len(ids)))
            limit = improving.limit_to_beat(found.seconds)
        fitted += 1
        if not improve or fitted == MOST_CIRCLES:
            break
    return best
