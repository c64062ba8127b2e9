"""A first placement: the cheapest host for each unit in turn, or else any that will do."""

import math

from scheduler.policy.placement.search import Found, Search
from scheduler.policy.placement.seating import seat

EFFORT = 1_000_000
"""Under a second's worth, in looks at a unit or a host."""


class Effort:
    """What is left for backtracking, and whether any search was left unfinished."""

    def __init__(self) -> None:
        self.left = EFFORT
        self.has_doubts = False


def fit(search: Search, effort: Effort) -> Found | None:
    """Units that have a host keep it, as far as that is possible."""
    units, ground = search.units, search.ground
    found = search.within(math.inf, 2 * len(units), search.homes, by_rank=True)
    if found or not search.gave_up:
        return found
    seats = seat(units, ground.hosts, ground.candidates)
    if seats.too_many:
        return None
    # Short tries with what it has learnt get out of an early mistake, and long ones prove.
    steps, likings = 3 * len(units), [search.homes, seats.hosts]
    while effort.left > 0:
        for liked in likings:
            found = search.within(math.inf, steps, liked)
            if found or not search.gave_up:
                return found
            effort.left -= steps * (len(units) + len(ground.hosts))
        steps += steps // 4 + 1
    effort.has_doubts = True
    return None
