"""The geometry of the overview's chart."""

from dataclasses import dataclass

from portal.charts.axes import Box, Levels, Times
from scheduler.site.overview import HOUR, Hour


@dataclass
class Chart:
    """Each hour has a bar of all its attempts, and in front of that one of the successes."""

    bars: list[tuple[Hour, Box, Box]]
    levels: Levels
    times: Times


def draw(hours: list[Hour]) -> Chart:
    levels = Levels(max(hour.succeeded + hour.failed for hour in hours))
    bars = [
        (
            hour,
            levels.bar(number, len(hours), hour.succeeded + hour.failed),
            levels.bar(number, len(hours), hour.succeeded),
        )
        for number, hour in enumerate(hours)
    ]
    return Chart(bars, levels, Times(hours[0].start, hours[-1].start + HOUR, most=4))
