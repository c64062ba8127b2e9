"""The geometry of the Share page's chart. Both axes run from 0 to 100, so it fits any width."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from submit_api.shares import Standing

TICKS = {
    "3h": timedelta(minutes=30),
    "day": timedelta(hours=4),
    "week": timedelta(days=1),
    "month": timedelta(days=5),
}
EDGE = 3
"""A label nearer than this to either end would be cut off."""


@dataclass
class Bar:
    start: datetime
    entitled: float  # In cores, as is received.
    received: float
    x: str
    y: str
    width: str
    height: str


@dataclass
class Chart:
    """Positions are text, since a template would write a number in the reader's own way."""

    bars: list[Bar]
    entitled_line: str
    levels: list[tuple[str, float]]
    times: list[tuple[str, datetime]]
    shows_days: bool


def draw(standing: Standing) -> Chart:
    seconds, slot = standing.step_seconds, 100 / len(standing.steps)
    levels = _levels(max(max(s.entitled, s.received) for s in standing.steps) / seconds)
    scale = 100 / levels[-1]
    bars, corners = [], []
    for number, step in enumerate(standing.steps):
        x, entitled, received = number * slot, step.entitled / seconds, step.received / seconds
        box = (x + slot * 0.1, 100 - received * scale, slot * 0.8, received * scale)
        bars.append(Bar(step.start, entitled, received, *map(_percent, box)))
        corners += [f"{edge:.2f},{100 - entitled * scale:.2f}" for edge in (x, x + slot)]
    return Chart(
        bars=bars,
        entitled_line=" ".join(corners),
        levels=[(_percent(100 - level * scale), level) for level in levels],
        times=_times(standing, slot),
        shows_days=TICKS[standing.span] >= timedelta(days=1),
    )


def _percent(value: float) -> str:
    return f"{value:.2f}%"


def _levels(peak: float) -> list[float]:
    """Round numbers from zero to the peak or just beyond."""
    peak = max(peak, 0.004)
    power = 10 ** math.floor(math.log10(peak / 4))
    gap = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 4 >= peak)
    return [round(gap * number, 3) for number in range(math.ceil(peak / gap) + 1)]


def _times(standing: Standing, slot: float) -> list[tuple[str, datetime]]:
    every = TICKS[standing.span].total_seconds()
    return [
        (_percent(number * slot), step.start)
        for number, step in enumerate(standing.steps)
        if step.start.timestamp() % every == 0 and EDGE < number * slot < 100 - EDGE
    ]
