"""Asynchronous trust-region cutting planes, after Linderoth and Wright's ATR.

(“Decomposition Algorithms for Stochastic Programming on a Computational Grid”, 2002.)

Each point goes out as one round, whose tasks come back as cuts. The next point is the best that the
cuts allow within a box round the incumbent, which is the best point so far. With a basket of one,
the points depend on nothing but the problem and the number of tasks.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from batchyard import OpenBatch
from master import Master, starting_point
from recourse import Cut
from twostage import Array, Problem, ProblemError

Report = Callable[[int, float, float], None]
"""Is told of each round that ends: its number, its point's cost, and the least so far."""

WIDEST = 1e9
"""Times the first radius. A box that has grown so far is taken to be growing without end."""


def tasks_of(scenarios: int, tasks: int | None = None) -> list[range]:
    """More tasks mean more cuts, so fewer rounds, but a slower master.

    The choice ignores the hosts, so that a run which reconnects asks the same questions again.
    """
    count = min(tasks or math.ceil(2 * math.sqrt(scenarios)), scenarios)
    return [range(*ends) for ends in pairwise(n * scenarios // count for n in range(count + 1))]


@dataclass(eq=False)
class Point:
    x: Array
    radius: float
    parent: "Point | None" = None  # The incumbent when it was chosen.
    promised: float = -math.inf  # Its cost by the cuts of that time.
    cost: float = math.inf
    cuts: dict[int, Cut] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)  # The tasks whose cuts the master has.


@dataclass(frozen=True)
class Answer:
    x: Array
    cost: float
    bound: float  # No x costs less.
    rounds: int


class Search:
    def __init__(
        self,
        problem: Problem,
        *,
        tasks: int | None = None,
        groups: int | None = None,
        basket: int = 1,
        tolerance: float = 1e-7,
    ) -> None:
        self.tasks = tasks_of(problem.scenarios, tasks)
        self._groups, self._room, self._tolerance = groups, basket, tolerance
        self._master = Master(problem, self.tasks)
        start = starting_point(problem)
        self._radius = max(float(np.abs(start).max()) / 10, 1)
        self._widest = WIDEST * self._radius
        self._incumbent = Point(start, self._radius)
        self._basket: dict[int, Point] = {}  # By the numbers of their rounds.
        self._tried: list[Array] = []
        self._setbacks = 0

    def run(self, batch: OpenBatch, report: Report = lambda *_: None) -> Answer:
        self._send(batch, self._incumbent)
        for job in batch.as_completed():
            point = self._basket[job.round.number]
            for task, cut in zip(job.positions, job.values, strict=True):
                if "error" in cut:
                    raise ProblemError(cut["error"])
                point.cuts[task] = cut
            if len(point.cuts) == len(self.tasks):
                self._learn_from(point)
                self._judge(self._basket.pop(job.round.number))
                report(job.round.number, point.cost, self._incumbent.cost)
                while len(self._basket) < self._room and (chosen := self._choose()):
                    self._send(batch, chosen)
        best = self._incumbent
        return Answer(best.x, best.cost, self._master.best(best.x, math.inf)[0], len(self._tried))

    def _send(self, batch: OpenBatch, point: Point) -> None:
        items = [[task.start, task.stop] for task in self.tasks]
        started = batch.start_map(items, shared=point.x.tolist(), groups=self._groups)
        self._basket[started.number] = point
        self._tried.append(point.x)

    def _learn_from(self, point: Point) -> None:
        # In the order of the tasks, and not in that of the hosts' replies.
        for task in sorted(point.cuts.keys() - point.used):
            self._master.add(point.x, task, point.cuts[task])
            point.used.add(task)

    def _judge(self, point: Point) -> None:
        """Take a point as the incumbent if it is better, and fit the box to how it fared."""
        point.cost = self._master.true_cost(point.x, point.cuts)
        if not (parent := point.parent):
            return
        gain = (parent.cost - point.cost) / (parent.cost - point.promised)  # 1 is as promised.
        if point.cost < self._incumbent.cost:
            self._incumbent, self._setbacks = point, 0
            if gain >= 0.5 and distance(point.x, parent.x) >= 0.999 * point.radius:
                self._radius = max(self._radius, 2 * point.radius)
        elif (loss := -gain * min(1, point.radius)) > 0:
            self._setbacks += 1
            if loss > 3 or (loss > 1 and self._setbacks >= 3):
                self._radius, self._setbacks = min(self._radius, point.radius / min(loss, 4)), 0

    def _choose(self) -> Point | None:
        """A new point that promises to beat the incumbent by the tolerance, if there is one."""
        for point in self._basket.values():
            self._learn_from(point)
        best = self._incumbent
        goal = best.cost - self._tolerance * (1 + abs(best.cost))
        if self._master.best(best.x, math.inf)[0] >= goal:
            return None
        # A small box promises little, however far off the optimum is.
        while self._radius < self._widest and self._master.best(best.x, self._radius)[0] >= goal:
            self._radius *= 2
        if self._radius >= self._widest:
            raise ProblemError(
                f"The problem seems unbounded: its cost is {best.cost:g} at x = {best.x}, "
                "and still falling. Look for a missing bound, or a cost with the wrong sign."
            )
        return self._untried(self._radius, goal)

    def _untried(self, radius: float, goal: float) -> Point | None:
        """If the box's best point is in the basket already, that of a smaller box."""
        promised, x = self._master.best(self._incumbent.x, radius)
        if promised >= goal or not (step := distance(x, self._incumbent.x)):
            return None
        if any(distance(x, tried) < 1e-6 * step for tried in self._tried):
            return self._untried(step / 2, goal)
        return Point(x, radius, self._incumbent, promised)


def distance(x: Array, other: Array) -> float:
    return float(np.abs(x - other).max())
