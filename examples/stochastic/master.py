"""The master problem: the first stage, with the cuts so far in place of the second."""

from contextlib import suppress

import numpy as np

import direct
from programs import OPTIMAL, Program, indexes
from recourse import Cut
from twostage import Array, Problem, ProblemError


def starting_point(problem: Problem) -> Array:
    """The best x for the mean scenario, or else any that the first stage allows."""
    with suppress(ProblemError):
        return direct.solve(problem.on_average())[1]
    program, size = Program.of(problem.first), len(problem.first.cost)
    program.highs.changeColsCost(size, indexes(size), np.zeros(size))
    if program.solve() != OPTIMAL:
        raise ProblemError("The problem is infeasible: no x meets the first stage's constraints.")
    return program.values(size)


class Master:
    """After x come its other variables: for each task, a cost that lies above the task's cuts."""

    def __init__(self, problem: Problem, tasks: list[range]) -> None:
        self._stage, self._size = problem.first, len(problem.first.cost)
        self._weights = np.array([problem.probabilities[task].sum() for task in tasks])
        self._program = Program.of(problem.first)
        free = np.full(len(tasks), np.inf)
        self._program.add_variables(self._weights, -free, free)

    def add(self, x: Array, task: int, cut: Cut) -> None:
        row, variables = (
            np.r_[np.negative(cut["slope"]), 1],
            [*range(self._size), self._size + task],
        )
        self._program.add_rows(row[None], cut["cost"] - x @ cut["slope"], np.inf, variables)

    def true_cost(self, x: Array, cuts: dict[int, Cut]) -> float:
        """Given every task's cut at x."""
        costs = [cuts[task]["cost"] for task in range(len(self._weights))]
        return float(self._stage.cost @ x + self._weights @ costs)

    def best(self, centre: Array, radius: float) -> tuple[float, Array]:
        """The least cost that the cuts allow within a box, and where. It may be minus infinity."""
        lower = np.maximum(self._stage.lower, centre - radius)
        upper = np.minimum(self._stage.upper, centre + radius)
        self._program.highs.changeColsBounds(self._size, indexes(self._size), lower, upper)
        if self._program.solve() != OPTIMAL:
            return -np.inf, centre
        return self._program.cost, self._program.values(self._size)
