"""Linear programs, as HiGHS takes them."""

import numpy as np
from highspy import Highs, HighsModelStatus
from numpy.typing import ArrayLike, NDArray

from twostage import Array, FullStage, ProblemError

OPTIMAL, INFEASIBLE, UNBOUNDED = (
    HighsModelStatus.kOptimal,
    HighsModelStatus.kInfeasible,
    HighsModelStatus.kUnbounded,
)


class Program:
    """One to minimise. Each solve goes on from the basis of the one before."""

    def __init__(self) -> None:
        self.highs = Highs()
        self.highs.silent()
        self.highs.setOptionValue("threads", 1)  # A job has one core.

    @classmethod
    def of(cls, stage: FullStage) -> "Program":
        """Of a first stage."""
        program = cls()
        program.add_variables(stage.cost, stage.lower, stage.upper)
        program.add_rows(stage.matrix, stage.at_least, stage.at_most)
        return program

    def add_variables(self, cost: Array, lower: Array, upper: Array) -> None:
        first = self.highs.getNumCol()
        self.highs.addVars(len(cost), lower, upper)
        self.highs.changeColsCost(len(cost), first + indexes(len(cost)), cost)

    def add_rows(
        self, matrix: Array, at_least: ArrayLike, at_most: ArrayLike, variables: ArrayLike = ()
    ) -> None:
        """``variables`` says which one each entry belongs to, if not that of its column."""
        rows, columns = np.nonzero(matrix)
        if np.size(variables):
            columns = np.broadcast_to(variables, matrix.shape)[rows, columns]
        count = len(matrix)
        starts = np.searchsorted(rows, np.arange(count)).astype(np.int32)
        lower, upper = np.full(count, at_least, float), np.full(count, at_most, float)
        values = matrix[matrix != 0]
        self.highs.addRows(
            count, lower, upper, len(values), starts, columns.astype(np.int32), values
        )

    def solve(self) -> HighsModelStatus:
        self.highs.run()
        status = self.highs.getModelStatus()
        if status not in (OPTIMAL, INFEASIBLE, UNBOUNDED):
            raise ProblemError(
                f"HiGHS gave up with “{self.highs.modelStatusToString(status)}”. "
                "Choose units in which the problem's numbers are nearer to 1."
            )
        return status

    @property
    def cost(self) -> float:
        return self.highs.getObjectiveValue()

    def values(self, count: int) -> Array:
        """Of the first variables."""
        return np.array(self.highs.getSolution().col_value[:count])


def indexes(count: int) -> NDArray[np.int32]:
    return np.arange(count, dtype=np.int32)
