"""The whole problem as one linear program, to check an answer against."""

import numpy as np

from programs import INFEASIBLE, OPTIMAL, Program
from twostage import Array, Problem, ProblemError


def solve(problem: Problem) -> tuple[float, Array]:
    """The least expected cost, and the x that has it."""
    second, size = problem.second, len(problem.first.cost)
    program = Program.of(problem.first)
    costs = problem.probabilities[:, None] * second.cost
    program.add_variables(costs.ravel(), second.lower.ravel(), second.upper.ravel())
    own = second.matrix.shape[1]
    for s in range(problem.scenarios):
        matrix = np.hstack([problem.technology[s], second.matrix])
        variables = np.r_[:size, size + s * own : size + (s + 1) * own]
        program.add_rows(matrix, second.at_least[s], second.at_most[s], variables)
    if (status := program.solve()) != OPTIMAL:
        raise ProblemError(
            f"The problem is {'infeasible' if status == INFEASIBLE else 'unbounded'}."
        )
    return program.cost, program.values(size)
