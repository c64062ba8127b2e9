"""What the hosts run: the second stage, for one task's scenarios at one point x."""

from functools import cache
from pathlib import Path
from typing import TypedDict

import numpy as np

from programs import INFEASIBLE, OPTIMAL, Program, indexes
from twostage import Problem

PROBLEM_FILE = "problem.npz"


class Cut(TypedDict, total=False):
    """The mean cost of a task's scenarios at x, and its slope there. Or why there is none."""

    cost: float
    slope: list[float]
    error: str


def evaluate(task: list[int], x: list[float]) -> Cut:
    """The function that ``map`` calls. A task is the start and stop of a range of scenarios."""
    return cut(_problem(), range(*task), x)


@cache
def _problem() -> Problem:
    """A warm worker reads it once, for all rounds."""
    return Problem.load(Path(PROBLEM_FILE))


def cut(problem: Problem, scenarios: range, x: list[float]) -> Cut:
    # Where several slopes are right, HiGHS picks by the basis that it starts from. So each task has
    # a new program, and its cut does not depend on what its worker did before.
    stage, program, first = problem.second, Program(), scenarios[0]
    program.add_variables(stage.cost[first], stage.lower[first], stage.upper[first])
    program.add_rows(stage.matrix, -np.inf, np.inf)
    highs, (rows, columns) = program.highs, map(indexes, stage.matrix.shape)

    cost, slope = 0.0, np.zeros(len(x))
    weights = problem.probabilities[scenarios] / problem.probabilities[scenarios].sum()
    for s, weight in zip(scenarios, weights, strict=True):
        given = problem.technology[s] @ x
        at_least, at_most = stage.at_least[s] - given, stage.at_most[s] - given
        highs.changeRowsBounds(len(rows), rows, at_least, at_most)  # type: ignore[attr-defined]
        highs.changeColsBounds(len(columns), columns, stage.lower[s], stage.upper[s])
        highs.changeColsCost(len(columns), columns, stage.cost[s])
        if (status := program.solve()) != OPTIMAL:
            # It is an answer, and no exception: another host would find the same.
            return {"error": _infeasible(s, x) if status == INFEASIBLE else _unbounded(s)}
        cost += weight * program.cost
        slope -= weight * (highs.getSolution().row_dual @ problem.technology[s])
    return {"cost": float(cost), "slope": slope.tolist()}


def _infeasible(scenario: int, x: list[float]) -> str:
    return (
        f"The second stage of scenario {scenario} is infeasible at x = {np.array(x)}. "
        "It needs a solution at every x that the first stage allows: "
        "constrain x further, or add a costly variable that makes up any shortfall."
    )


def _unbounded(scenario: int) -> str:
    return (
        f"The second stage of scenario {scenario} is unbounded: its cost falls without end. "
        "Look for a missing bound, or a cost with the wrong sign."
    )
