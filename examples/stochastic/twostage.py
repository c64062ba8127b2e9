"""A two-stage stochastic linear program with fixed recourse.

Choose x now. Once the scenario is known, choose y. The aim is the least expected cost:

    first.cost · x  +  the sum over scenarios of  probability · second.cost · y

    first.at_least  <=                   first.matrix @ x  <= first.at_most
    second.at_least <= technology @ x + second.matrix @ y  <= second.at_most
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]


class ProblemError(Exception):
    """The problem is stated wrongly, or has no solution."""


@dataclass(frozen=True)
class Stage:
    """One number stands for all of its kind.

    In the second stage, anything but ``matrix`` may have a row for each scenario.
    """

    cost: ArrayLike
    matrix: ArrayLike  # A row for each constraint, and a column for each variable.
    at_least: ArrayLike = -np.inf
    at_most: ArrayLike = np.inf
    lower: ArrayLike = 0  # Of the variables, as is upper.
    upper: ArrayLike = np.inf


class FullStage:
    """A stage with every number in place. Those that scenarios share take no more memory."""

    def __init__(self, name: str, stage: Stage, *scenarios: int) -> None:
        self.matrix = _numbers(f"{name}.matrix", stage.matrix)
        if self.matrix.ndim != 2 or not self.matrix.shape[1]:
            raise ProblemError(f"{name}.matrix needs rows with a number for each variable.")
        rows, columns = ((*scenarios, count) for count in self.matrix.shape)
        self.cost = _numbers(f"{name}.cost", stage.cost, columns)
        self.at_least = _numbers(f"{name}.at_least", stage.at_least, rows, -np.inf)
        self.at_most = _numbers(f"{name}.at_most", stage.at_most, rows, np.inf)
        self.lower = _numbers(f"{name}.lower", stage.lower, columns, -np.inf)
        self.upper = _numbers(f"{name}.upper", stage.upper, columns, np.inf)


class Problem:
    """``technology`` is one matrix, or one for each scenario."""

    def __init__(
        self, first: Stage, second: Stage, technology: ArrayLike, probabilities: ArrayLike
    ) -> None:
        self.probabilities = p = _numbers("probabilities", probabilities)
        if p.ndim != 1 or (p <= 0).any() or abs(p.sum() - 1) > 1e-6:
            raise ProblemError("Give each scenario a probability above 0, with a sum of 1.")
        self.scenarios = len(p)
        self.first = FullStage("first", first)
        self.second = FullStage("second", second, self.scenarios)
        shape = (self.scenarios, len(self.second.matrix), len(self.first.cost))
        self.technology = _numbers("technology", technology, shape)
        self._as_stated: dict[str, Any] = {"technology": technology, "probabilities": p}
        for name, stage in (("first", first), ("second", second)):
            self._as_stated |= {f"{name}.{key}": value for key, value in vars(stage).items()}

    def on_average(self) -> "Problem":
        """The problem with one scenario, which is the mean of them all."""

        def mean(values: Array) -> Array:
            return np.einsum("s,s...", self.probabilities, values)

        varying = {key: mean(value) for key, value in vars(self.second).items() if key != "matrix"}
        second = Stage(matrix=self.second.matrix, **varying)
        return Problem(Stage(**vars(self.first)), second, mean(self.technology), [1])

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {k: np.asarray(v, float) for k, v in self._as_stated.items()}
        np.savez_compressed(path, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Problem":
        with np.load(path) as arrays:
            first, second = (
                Stage(*(arrays[f"{name}.{field.name}"] for field in fields(Stage)))
                for name in ("first", "second")
            )
            return cls(first, second, arrays["technology"], arrays["probabilities"])


def _numbers(
    name: str, given: ArrayLike, shape: tuple[int, ...] | None = None, no_limit: float = 0
) -> Array:
    try:
        array = np.asarray(given, float)
    except (TypeError, ValueError):
        raise ProblemError(f"{name} must hold only numbers, in rows of one length.") from None
    if (faulty := array[~np.isfinite(array) & (array != no_limit)]).size:
        raise ProblemError(f"{name} cannot hold {faulty[0]}.")
    try:
        return np.broadcast_to(array, shape or array.shape)
    except ValueError:
        raise ProblemError(f"{name} has the shape {array.shape}, and must fit {shape}.") from None
