"""The geometry of an open batch's charts: where the time went, in all and round by round."""

import math
from dataclasses import dataclass
from itertools import accumulate

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from portal.charts.axes import HOUR, MINUTE, Box, Levels, percent
from scheduler.policy.round_times import Spent
from scheduler.rounds.models import Round

PARTS = {
    "script": _("The script"),
    "slowest": _("The slowest host"),
    "overhead": _("Waiting and overhead"),
}
FEWEST_PLACES = 8
"""So that two rounds do not make two bars as wide as the page."""


@dataclass
class Part:
    name: str
    label: StrOrPromise
    seconds: float
    percent: int
    start: str
    width: str


def parts(spent: Spent) -> list[Part]:
    """Stretches of one bar."""
    whole, lengths = spent.seconds or 1, [getattr(spent, name) for name in PARTS]
    shares = [100 * seconds / whole for seconds in lengths]
    return [
        Part(name, PARTS[name], seconds, round(share), percent(start), percent(share))
        for name, seconds, share, start in zip(
            PARTS, lengths, shares, accumulate(shares, initial=0), strict=False
        )
    ]


@dataclass
class Bars:
    levels: Levels
    marks: list[tuple[str, int]]
    unit: int  # In seconds.
    bars: list[tuple[Round, list[tuple[str, Box]]]]


def bars(rounds: list[Round]) -> Bars:
    """A stack of parts for each round. One that is under way has none yet."""
    longest = max(each.times.spent.seconds for each in rounds)
    unit = next((unit for unit in (HOUR, MINUTE) if longest >= 3 * unit), 1)
    levels, places = Levels(longest / unit, finest=0.01), max(len(rounds), FEWEST_PLACES)

    def stack(place: int, spent: Spent) -> list[tuple[str, Box]]:
        boxes, below = [], 0.0
        for name in PARTS:
            value = getattr(spent, name) / unit
            box = levels.bar(place, places, value)
            box.y = percent(levels.y(below := below + value))
            boxes.append((name, box))
        return boxes

    stacks = [(r, stack(n, r.times.spent)) for n, r in enumerate(rounds) if r.ended_at]
    marks = [(percent(100 * (n + 0.5) / places), r.number) for n, r in enumerate(rounds)]
    return Bars(levels, marks[:: math.ceil(places / FEWEST_PLACES)], unit, stacks)
