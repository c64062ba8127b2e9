"""What charts share. Both axes run from 0 to 100, so that a chart fits any width.

Positions are text, since a template would write a number in the reader's own way.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import dateformat, timezone

EDGE = 3
"""A label nearer than this to either end would be cut off."""
MINUTE, HOUR, DAY = 60, 3600, 86400
TIME_GAPS = [
    *(1, 2, 5, 10, 15, 30),
    *(count * MINUTE for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 4, 6, 12)),
    *(count * DAY for count in (1, 2, 5, 10, 30, 90, 365)),
]


@dataclass
class Box:
    x: str
    y: str
    width: str
    height: str


def percent(value: float) -> str:
    return f"{value:.2f}%"


def points(corners: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in corners)


def round_gap(length: float, most: int) -> float:
    """The least of 1, 2 and 5 times a power of ten that covers a length in ``most`` steps."""
    power = 10.0 ** math.floor(math.log10(length / most))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= length)


class Levels:
    """The upright axis: round numbers from zero to a peak or just beyond."""

    def __init__(self, peak: float, *, finest: float = 1) -> None:
        peak = max(peak, finest)
        gap = max(round_gap(peak, 4), finest)
        self._values = [round(gap * number, 3) for number in range(math.ceil(peak / gap) + 1)]

    def y(self, value: float) -> float:
        return 100 - 100 * value / self._values[-1]

    def bar(self, number: int, count: int, value: float) -> Box:
        """One of ``count`` bars that stand side by side."""
        slot, top = 100 / count, self.y(value)
        return Box(*map(percent, ((number + 0.1) * slot, top, slot * 0.8, 100 - top)))

    @property
    def marks(self) -> list[tuple[str, float]]:
        return [(percent(self.y(value)), value) for value in self._values]


@dataclass
class Times:
    """The level axis, with at most ``most`` marks at round times of the reader's zone."""

    start: datetime
    end: datetime
    most: int = 7

    def x(self, moment: datetime) -> float:
        return 100 * ((moment - self.start) / (self.end - self.start))

    @property
    def marks(self) -> list[tuple[str, str]]:
        seconds = (self.end - self.start).total_seconds()
        gap = next((gap for gap in TIME_GAPS if gap * self.most >= seconds), TIME_GAPS[-1])
        start, step = timezone.localtime(self.start), timedelta(seconds=gap)
        midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
        first = (start - midnight) // step
        moments = (midnight + step * number for number in range(first, first + self.most + 2))
        return [
            (percent(self.x(moment)), dateformat.format(moment, _pattern(moment, gap)))
            for moment in moments
            if EDGE < self.x(moment) < 100 - EDGE
        ]


def _pattern(moment: datetime, gap: int) -> str:
    if gap < MINUTE:
        return "H:i:s"
    return "H:i" if moment.hour or moment.minute else "j M"
