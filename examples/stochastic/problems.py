"""Problems to try. One of your own is a function like these, in a file of its own."""

import random

import numpy as np
from numpy.typing import ArrayLike

from twostage import Problem, Stage


def gas() -> Problem:
    """Buy gas for this month and store some, before next month's weather is known.

    From the talk “Near-Optimal Adaptive Control of a Large Grid Application”, by Buaklee, Tracy,
    Vernon and Wright (ICS 2002). Its scenarios are normal, warm, cold and very cold.
    """
    return Problem(
        # x is what is bought and what is stored. This month uses 10 units.
        first=Stage(cost=[1.00, 0.05], matrix=[[1, -1]], at_least=10, at_most=10),
        # y is what is bought next month. With what was stored, it meets the demand.
        second=Stage(
            cost=[[1.00], [0.85], [1.50], [1.80]], matrix=[[1]], at_least=[[10], [8], [14], [27]]
        ),
        technology=[[0, 1]],
        probabilities=[0.50, 0.30, 0.15, 0.05],
    )


def lands() -> Problem:
    """Buy four kinds of power plant, before the demand is known. The optimum is 381.853.

    From Louveaux and Smeers, “Optimal investments for electricity generation: a stochastic model
    and a test problem” (1988).
    """
    return _lands([[3, 3, 2], [5, 3, 2], [7, 3, 2]], [0.3, 0.4, 0.3])


def lands_large(scenarios: int = 20_000, seed: int = 1) -> Problem:
    """A sample of the million scenarios in which each demand is any of 0, 0.04, …, 3.96.

    From Linderoth, Shapiro and Wright (Annals of Operations Research 142, 2006).
    """
    draws = random.Random(seed)
    demands = [[0.04 * int(100 * draws.random()) for _ in range(3)] for _ in range(scenarios)]
    return _lands(demands, np.full(scenarios, 1 / scenarios))


def _lands(demands: ArrayLike, probabilities: ArrayLike) -> Problem:
    """x is each plant's capacity, and y its output in each of three modes of demand."""
    building = [10, 7, 16, 6]
    running = np.array([[40, 24, 4], [45, 27, 4.5], [32, 19.2, 3.2], [55, 33, 5.5]])
    of_each_plant, in_each_mode = np.kron(np.eye(4), np.ones(3)), np.kron(np.ones(4), np.eye(3))
    return Problem(
        first=Stage(building, [[1, 1, 1, 1], building], [12, -np.inf], [np.inf, 120]),
        # Four rows say that capacity less output is at least 0, and three that demand is met.
        second=Stage(
            cost=running.ravel(),
            matrix=np.vstack([-of_each_plant, in_each_mode]),
            at_least=np.pad(demands, [(0, 0), (4, 0)]),
        ),
        technology=np.eye(7, 4),
        probabilities=probabilities,
    )
