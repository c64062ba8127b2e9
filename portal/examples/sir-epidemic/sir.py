"""The job: ``sir.py MODEL.json`` integrates the SIR equations by fourth-order Runge-Kutta."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

WIDTH, HEIGHT, LEFT, TOP = 500, 250, 60, 40  # The plot's area, within the picture.
COLOURS = {"susceptible": "#0072b2", "infected": "#d55e00", "recovered": "#009e73"}


class State(NamedTuple):
    susceptible: float
    infected: float
    recovered: float

    def moved(self, slope: "State", days: float) -> "State":
        return State(*(value + slope[axis] * days for axis, value in enumerate(self)))


class Model(NamedTuple):
    beta: float
    gamma: float
    start: list[int]
    days: int
    steps_per_day: int

    def slope(self, now: State) -> State:
        infections = self.beta * now.susceptible * now.infected / sum(self.start)
        recoveries = self.gamma * now.infected
        return State(-infections, infections - recoveries, recoveries)

    def states(self) -> Iterator[tuple[float, State]]:
        """The day and the state, at the start and after each step."""
        now, h = State(*self.start), 1 / self.steps_per_day
        yield 0, now
        for step in range(1, self.days * self.steps_per_day + 1):
            k1 = self.slope(now)
            k2 = self.slope(now.moved(k1, h / 2))
            k3 = self.slope(now.moved(k2, h / 2))
            k4 = self.slope(now.moved(k3, h))
            now = now.moved(k1, h / 6).moved(k2, h / 3).moved(k3, h / 3).moved(k4, h / 6)
            yield step * h, now


def simulate(model: Model) -> tuple[dict[str, float], list[tuple[float, State]]]:
    """A summary, and enough of the course to draw."""
    course, peak, peak_day = [], 0.0, 0.0
    stride = max(1, model.days * model.steps_per_day // WIDTH)
    for step, (day, now) in enumerate(model.states()):
        if now.infected > peak:
            peak, peak_day = now.infected, day
        if step % stride == 0:
            course.append((day, now))
    cases = model.start[0] + model.start[1] - now.susceptible
    summary = {
        "peak_infected": round(peak),
        "peak_day": round(peak_day, 1),
        "total_infected": round(cases),
        "attack_rate": round(cases / sum(model.start), 5),
        "infected_at_end": round(now.infected),
    }
    return summary, course


def plot(model: Model, course: list[tuple[float, State]]) -> str:
    population, bottom = sum(model.start), TOP + HEIGHT
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<path d="M{LEFT} {TOP}V{bottom}h{WIDTH}" fill="none" stroke="black"/>',
    ]
    for part in (0, 0.5, 1):
        shapes.append(_text(LEFT - 25, bottom - part * HEIGHT + 4, f"{part:.0%}"))
        shapes.append(_text(LEFT + part * WIDTH, bottom + 20, f"day {part * model.days:g}"))
    for axis, (name, colour) in enumerate(COLOURS.items()):
        points = " ".join(
            f"{LEFT + WIDTH * day / model.days:.1f},{bottom - HEIGHT * now[axis] / population:.1f}"
            for day, now in course
        )
        shapes.append(f'<polyline points="{points}" fill="none" stroke="{colour}"/>')
        shapes.append(_text(LEFT + WIDTH * (axis + 1) / 4, TOP - 15, name, colour))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="600" height="330" font-size="13" '
        f'font-family="sans-serif" text-anchor="middle" stroke-width="2">{"".join(shapes)}</svg>\n'
    )


def _text(x: float, y: float, words: str, colour: str = "black") -> str:
    return f'<text x="{x:g}" y="{y:g}" fill="{colour}">{words}</text>'


def main(model_file: str) -> None:
    model = Model(**json.loads(Path(model_file).read_text()))
    summary, course = simulate(model)
    Path("summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    Path("curve.svg").write_text(plot(model, course))


if __name__ == "__main__":
    main(*sys.argv[1:])
