"""The geometry of the Share page's chart."""

from dataclasses import dataclass
from datetime import datetime

from portal.charts.axes import Box, Levels, Times, points
from scheduler.regulation.statements import Statement


@dataclass
class Bar:
    start: datetime
    entitled: float  # In cores, as is received.
    received: float
    box: Box


@dataclass
class Chart:
    bars: list[Bar]
    entitled_line: str
    levels: Levels
    marks: list[tuple[str, str]]


def draw(statement: Statement) -> Chart:
    steps, seconds = statement.steps, statement.step_seconds
    levels = Levels(max(max(s.entitled, s.received) for s in steps) / seconds, finest=0.001)
    times = Times(steps[0].start, steps[-1].start + statement.step)
    bars, corners = [], []
    for number, step in enumerate(steps):
        entitled, received = step.entitled / seconds, step.received / seconds
        bars.append(Bar(step.start, entitled, received, levels.bar(number, len(steps), received)))
        edges = (step.start, step.start + statement.step)
        corners += [(times.x(edge), levels.y(entitled)) for edge in edges]
    return Chart(bars, points(corners), levels, times.marks)
