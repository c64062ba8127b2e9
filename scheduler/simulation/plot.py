"""A run drawn as SVG: each batch's turnaround, the spread of slowdown, and who got the work."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from scheduler.policy.rules import DAY
from scheduler.simulation import results
from scheduler.simulation.availability import HOUR
from scheduler.simulation.engine import Run
from scheduler.simulation.results import Outcome

WIDTH, HEIGHT = 760, 170  # Of a panel's plotting area.
LEFT, TOP, PITCH = 70, 90, 260
BLUE, RED, GREY = "#1f6fb2", "#c2410c", "#d4d4d8"
MOST_BARS = 12


@dataclass(frozen=True)
class _Axis:
    ticks: Sequence[float]
    logarithmic: bool = False

    @classmethod
    def linear(cls, top: float) -> "_Axis":
        unit = 10 ** math.floor(math.log10((top := top or 1) / 5))
        step = next(unit * n for n in (1, 2, 5, 10) if unit * n * 8 >= top)
        return cls([step * n for n in range(math.ceil(top / step) + 1)])

    @classmethod
    def decades(cls, values: Sequence[float]) -> "_Axis":
        low, high = math.floor(math.log10(min(values))), math.ceil(math.log10(max(values)))
        high, steps = max(high, low + 1), (1, 2, 5) if high - low < 3 else (1,)
        ticks = [step * 10.0**n for n in range(low, high) for step in steps]
        return cls([*ticks, 10.0**high], logarithmic=True)

    def part(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return math.log(value / low, high / low) if self.logarithmic else value / high

    def x(self, value: float) -> float:
        return round(WIDTH * self.part(value), 1)

    def y(self, value: float) -> float:
        return round(HEIGHT * (1 - self.part(value)), 1)


def draw(run: Run, title: str) -> str:
    batches = results.outcomes(run)
    panels = [_turnarounds(batches), _slowdowns(batches)] if batches else []
    panels.append(_shares(run))
    size = f'width="{WIDTH + LEFT + 30}" height="{TOP + PITCH * len(panels) - 30}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">',
        f"<title>{escape(title)}</title>",
        f'<rect {size} fill="white"/>',
        f'<text x="{LEFT}" y="36" font-size="17" font-weight="bold">{escape(title)}</text>',
    ]
    for number, panel in enumerate(panels):
        lines += [f'<g transform="translate({LEFT} {TOP + PITCH * number})">', *panel, "</g>"]
    return "\n".join([*lines, "</svg>\n"])


def _turnarounds(batches: Sequence[Outcome]) -> Iterator[str]:
    days = _Axis.linear(max(batch.submitted_at for batch in batches) / DAY)
    hours = [max(batch.turnaround, 1) / HOUR for batch in batches]
    axis = _Axis.decades(hours)
    heading = "Each batch's turnaround, in hours"
    if not all(batch.finished for batch in batches):
        heading += " (red: unfinished)"
    yield from _frame(heading, axis, "Day of submission", days)
    radius = 3 if len(batches) < 500 else 1.2
    for batch, value in zip(batches, hours, strict=True):
        centre = f'cx="{days.x(batch.submitted_at / DAY)}" cy="{axis.y(value)}"'
        colour = BLUE if batch.finished else RED
        yield f'<circle {centre} r="{radius}" fill="{colour}" opacity="0.7"/>'


def _slowdowns(batches: Sequence[Outcome]) -> Iterator[str]:
    values = sorted(batch.slowdown for batch in batches)
    axis, percent = _Axis.decades([1, *values]), _Axis.linear(100)
    yield from _frame("Batches with at most this slowdown, in %", percent, "Slowdown", axis)
    steps = (f"H{axis.x(v)}V{percent.y(100 * n / len(values))}" for n, v in enumerate(values, 1))
    yield f'<path d="M0 {HEIGHT}{"".join(steps)}" fill="none" stroke="{BLUE}" stroke-width="2"/>'


def _shares(run: Run) -> Iterator[str]:
    parts, shares = results.received_parts(run), run.scenario.shares
    busiest = sorted(sorted(parts, key=parts.__getitem__)[-MOST_BARS:])
    entitled = {who: share / sum(shares.values()) for who, share in shares.items()}
    percent = _Axis.linear(100 * max([0, *parts.values(), *entitled.values()]))
    heading = "Work received, in %" + (" (red: entitled)" if entitled else "")
    yield from _frame(heading, percent, "Busiest submitters", _Axis([]))
    for number, who in enumerate(busiest):
        x, y = round(WIDTH * (number + 0.5) / len(busiest)), percent.y(100 * parts[who])
        yield f'<rect x="{x - 20}" y="{y}" width="40" height="{HEIGHT - y:.1f}" fill="{BLUE}"/>'
        yield _label(x, HEIGHT + 18, str(who))
        if who in entitled:
            y = percent.y(100 * entitled[who])
            yield f'<path d="M{x - 30} {y}h60" stroke="{RED}" stroke-width="2"/>'


def _frame(heading: str, vertical: _Axis, caption: str, horizontal: _Axis) -> Iterator[str]:
    yield f'<text y="-14" font-size="14" font-weight="bold">{escape(heading)}</text>'
    for tick in vertical.ticks:
        yield f'<path d="M0 {vertical.y(tick)}H{WIDTH}" stroke="{GREY}"/>'
        yield _label(-8, vertical.y(tick) + 4, f"{tick:,g}", "end")
    for tick in horizontal.ticks:
        yield _label(horizontal.x(tick), HEIGHT + 18, f"{tick:,g}")
    yield _label(WIDTH / 2, HEIGHT + 38, caption)


def _label(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
