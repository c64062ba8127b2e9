"""The geometry of a batch's charts: its progress over time, and its jobs' run times."""

import math
import statistics
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from portal.charts.axes import HOUR, MINUTE, Box, Levels, Times, percent, points, round_gap
from scheduler.batches.models import Batch
from scheduler.batches.timeline import Timeline
from scheduler.regulation.forecasting import Finish

FURTHEST_FORECAST = 10
"""Times the batch's age. One beyond that would squeeze what has happened into a corner."""
BINS = 14
LONG_TAIL = 20
"""If the longest run is this many times the median, each bin is about twice as wide as the last."""


@dataclass
class Progress:
    levels: Levels
    marks: list[tuple[str, str]]
    line: str
    area: str
    milestones: list[tuple[datetime, int]]  # For those who cannot see the line.
    forecast_line: str = ""
    forecast_area: str = ""


def progress(batch: Batch, timeline: Timeline, forecast: Finish | None, now: datetime) -> Progress:
    ended, (last, count) = timeline.ended, timeline.ended[-1]
    start = min(batch.started_at or batch.created_at, ended[0][0])
    now = max(batch.finished_at or now, last, start + timedelta(seconds=1))
    if forecast and not now < forecast.likely < now + (now - start) * FURTHEST_FORECAST:
        forecast = None
    levels = Levels(batch.total if forecast else count)
    times = Times(start, forecast.latest if forecast else now, most=4)

    def drawn(*corners: tuple[datetime, int]) -> str:
        return points((times.x(moment), levels.y(jobs)) for moment, jobs in corners)

    rises = pairwise([(start, 0), *ended])
    stairs = [corner for (_, low), (at, high) in rises for corner in ((at, low), (at, high))]
    line = drawn((start, 0), *(ended if timeline.is_sample else stairs), (now, count))
    milestones = ended[:: -math.ceil(len(ended) / 5)][::-1]
    chart = Progress(levels, times.marks, line, f"{line} {drawn((now, 0))}", milestones)
    if forecast:
        soonest, total = max(forecast.soonest, now), batch.total
        chart.forecast_line = drawn((now, count), (forecast.likely, total))
        chart.forecast_area = drawn((now, count), (soonest, total), (forecast.latest, total))
    return chart


@dataclass
class Bin:
    low: float  # In seconds, as is high.
    high: float
    jobs: int
    box: Box


@dataclass
class Histogram:
    levels: Levels
    marks: list[tuple[str, float]]  # In the unit.
    unit: int  # In seconds.
    bins: list[Bin]
    shortest: float
    median: float
    longest: float


def histogram(seconds: list[float]) -> Histogram:
    """``seconds`` is sorted, and not empty."""
    shortest, median, longest = seconds[0], statistics.median(seconds), seconds[-1]
    unit = next((unit for unit in (HOUR, MINUTE) if median >= 2 * unit), 1)
    has_tail = longest > LONG_TAIL * max(median, 0.01)
    edges = (_doubling if has_tail else _even)(shortest / unit, longest / unit)
    count = len(edges) - 1
    jobs = Counter(bisect_right(edges, value / unit, 1, count) - 1 for value in seconds)
    levels = Levels(max(jobs.values()))
    bins = [
        Bin(low * unit, high * unit, jobs[number], levels.bar(number, count, jobs[number]))
        for number, (low, high) in enumerate(pairwise(edges))
        if jobs[number]
    ]
    marks = [(percent(100 * number / count), edge) for number, edge in enumerate(edges)]
    return Histogram(levels, marks[:: math.ceil(count / 6)], unit, bins, shortest, median, longest)


def _even(least: float, most: float) -> list[float]:
    gap = round_gap(max(most - least, most / 2, 0.1), BINS)
    last = max(math.floor(most / gap) + 1, BINS // 2)
    first = min(math.floor(least / gap), last - BINS // 2)
    return [round(gap * number, 3) for number in range(first, last + 1)]


def _doubling(least: float, most: float) -> list[float]:
    series = [0, *(factor * 10.0**power for power in range(-2, 12) for factor in (1, 2, 5))]
    return series[max(bisect_right(series, least) - 1, 0) : bisect_right(series, most) + 1]
