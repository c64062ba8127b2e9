"""The example's mathematics, with a stand-in for the batch. tests/e2e runs it on hosts."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import atr
import direct
import problems
import recourse
import solve
from twostage import Problem, ProblemError, Stage


class Here:
    """Groups the tasks at random, and ends the jobs of all rounds in any order."""

    def __init__(self, problem, seed=0):
        self.problem, self.draws = problem, random.Random(seed)
        self.points, self.jobs, self.most_at_once = [], [], 0

    def start_map(self, items, shared, groups):
        self.points.append(shared)
        started = SimpleNamespace(number=len(self.points))
        size = len(items) // groups if groups else self.draws.randint(1, 1 + len(items) // 5)
        for first in range(0, len(items), size):
            positions = range(len(items))[first : first + size]
            values = [recourse.cut(self.problem, range(*items[n]), shared) for n in positions]
            self.jobs.append(SimpleNamespace(round=started, positions=positions, values=values))
        self.most_at_once = max(self.most_at_once, len({job.round.number for job in self.jobs}))
        return started

    def as_completed(self):
        while self.jobs:
            yield self.jobs.pop(self.draws.randrange(len(self.jobs)))


def answer_to(problem, **options):
    return atr.Search(problem, **options).run(Here(problem))


def shop(first=None, second=None, **changes):
    """Stock x for 1 each, and buy what is short of a demand of 2 or 6 for 3 each."""
    first = Stage(**{"cost": 1, "matrix": np.zeros((0, 1))} | (first or {}))
    second = Stage(**{"cost": 3, "matrix": [[1]], "at_least": [[2], [6]]} | (second or {}))
    return Problem(first, second, **{"technology": 1, "probabilities": [0.5, 0.5]} | changes)


def test_gas_purchase_agrees_with_solving_it_at_once():
    answer = answer_to(problems.gas())

    # Month one costs 18 + 0.05 * 8, and the shortfalls 0.5 * 2 + 0.15 * 9 + 0.05 * 34.2.
    assert answer.cost == pytest.approx(22.46) == direct.solve(problems.gas())[0]
    assert answer.x == pytest.approx([18, 8])


@pytest.mark.parametrize("tasks", [1, 2, None, 50])
def test_lands_has_its_published_optimum(tasks):
    answer = answer_to(problems.lands(), tasks=tasks)

    assert round(answer.cost, 3) == round(answer.bound, 3) == 381.853
    assert answer.x == pytest.approx([8 / 3, 4, 10 / 3, 2], abs=1e-3)


def test_sample_agrees_with_a_direct_solve_by_the_same_points_whatever_the_grouping():
    problem = problems.lands_large(100)
    one, other = Here(problem, seed=1), Here(problem, seed=2)

    answer = atr.Search(problem).run(one)
    atr.Search(problem).run(other)

    assert answer.cost == pytest.approx(direct.solve(problem)[0], rel=1e-6)
    assert one.points == other.points
    assert one.most_at_once == 1


@pytest.mark.parametrize("groups", [1, None])
def test_larger_basket_overlaps_rounds_and_finds_the_same_optimum(groups):
    problem = problems.lands_large(60)
    batch = Here(problem)

    answer = atr.Search(problem, basket=3, groups=groups).run(batch)

    assert batch.most_at_once == 3
    assert answer.cost == pytest.approx(direct.solve(problem)[0], rel=1e-6)


def random_problem(seed):
    """Everything varies by scenario that can. A costly slack makes each second stage feasible."""
    draw, count = np.random.default_rng(seed), 6
    scale = 10.0 ** draw.integers(-2, 5)
    first = Stage(draw.normal(size=3), draw.random((2, 3)) + 0.1, at_most=9 * scale, lower=-scale)
    demand = scale * draw.normal(size=(count, 2))
    second = Stage(
        cost=np.hstack([draw.normal(size=(count, 2)), np.full((count, 4), 5)]),
        matrix=np.hstack([draw.normal(size=(2, 2)), np.eye(2), -np.eye(2)]),
        at_least=demand,
        at_most=demand + scale * draw.integers(0, 2, size=2),
        upper=np.hstack([scale * draw.random((count, 2)), np.full((count, 4), np.inf)]),
    )
    return Problem(first, second, draw.normal(size=(count, 2, 3)), draw.dirichlet([1] * count))


@pytest.mark.parametrize("seed", range(12))
def test_random_problem_agrees_with_a_direct_solve(seed, tmp_path):
    problem = random_problem(seed)
    problem.save(tmp_path / "problem.npz")

    on_hosts = Here(Problem.load(tmp_path / "problem.npz"), seed)
    answer = atr.Search(problem, basket=1 + seed % 2).run(on_hosts)

    assert answer.cost == pytest.approx(direct.solve(problem)[0], rel=1e-6, abs=1e-6)
    assert answer.bound == pytest.approx(answer.cost, rel=1e-6, abs=1e-6)


def test_optimum_far_beyond_a_gentle_slope_is_found():
    """The first box, round the mean demand, promises less than the tolerance."""
    problem = shop(first={"cost": 1.4999}, second={"at_least": [[0], [2e6]]})

    assert answer_to(problem, tolerance=1e-5).cost == pytest.approx(2e6 * 1.4999, rel=1e-5)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"second": {"upper": 1}}, r"scenario 1 is infeasible at x = \[4.\]"),
        ({"second": {"cost": [[3], [-1]]}}, "scenario 1 is unbounded"),
        ({"first": {"cost": -1}}, "problem seems unbounded"),
        ({"first": {"matrix": [[1]], "at_most": -1}}, "no x meets the first stage"),
        ({"probabilities": [0.5, 0.6]}, "with a sum of 1"),
        ({"second": {"at_least": [2, 6]}}, r"at_least has the shape \(2,\), and must fit \(2, 1\)"),
        ({"second": {"cost": np.nan}}, "second.cost cannot hold nan"),
        ({"first": {"matrix": [[1, 2], [3]]}}, "rows of one length"),
    ],
)
def test_problem_without_a_solution_says_why(changes, words):
    with pytest.raises(ProblemError, match=words):
        answer_to(shop(**changes))


@pytest.mark.parametrize(("scenarios", "count"), [(1, 1), (3, 3), (20_000, 283)])
def test_tasks_cover_the_scenarios_once(scenarios, count):
    tasks = atr.tasks_of(scenarios)

    assert len(tasks) == count
    assert [s for task in tasks for s in task] == list(range(scenarios))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["land"], "land is not gas, lands, lands-large or a FILE.py:FUNCTION"),
        (["gas", "-N", "9"], "Check --scenarios"),
        ([f"{problems.__file__}:oil"], "FILE.py:FUNCTION that exists"),
    ],
)
def test_command_refuses_a_problem_that_it_cannot_state(arguments, words):
    done = CliRunner().invoke(solve.main, arguments)

    assert done.exit_code == 1
    assert words in done.stderr
