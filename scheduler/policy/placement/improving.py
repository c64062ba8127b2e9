"""Bettering a placement: ask for one that is faster by so much, and for less when that fails."""

import math

from scheduler.policy.placement.search import Found, Search

GREATEST_CUT = 0.7
LEAST_CUT = 0.99
"""A placement that takes more than this part of another's time is no better than it."""

STEPS_FOR_A_UNIT = 20
FEWEST_UNITS = 15
"""A smaller pipeline gets as many steps as one of so many, which is often enough for a proof."""

_NO_TIME = 1e-9


def limit_to_beat(seconds: float) -> float:
    return LEAST_CUT * seconds if seconds > _NO_TIME else 0


def improve(search: Search, first: Found) -> Found:
    units = max(len(search.units), FEWEST_UNITS)
    best, cut, last_step = first, GREATEST_CUT, search.steps + STEPS_FOR_A_UNIT * units
    while search.steps < last_step and limit_to_beat(best.seconds):
        if found := search.within(cut * best.seconds, 3 * units):
            best = found
        elif cut == LEAST_CUT and not search.gave_up:
            break
        else:
            cut = min(math.sqrt(cut), LEAST_CUT)
    if best is not first and search.homes:  # The same speed may be had with fewer moves.
        return search.within(best.seconds * (1 + 1e-9), 3 * units, search.homes) or best
    return best
