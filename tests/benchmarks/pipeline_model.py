"""Placement against its baselines, by the model's throughput. Times are CPU times."""

import time
from statistics import fmean, geometric_mean

from scheduler.policy.placement.model import estimate
from scheduler.policy.placement.placing import place
from tests.benchmarks import pipeline_graphs as graphs
from tests.benchmarks.measuring import Figure
from tests.benchmarks.pipeline_baselines import Annealing, exhaustive, is_allowed, matchmaker

# Both the search and annealing were tuned on the seeds from 1000 up.
SEEDS = range(60)

# Steps, and the first and last temperature. Each kind's are from the range that did best,
# and twice the steps gained less than 1%.
SCHEDULES = {"compute-bound": (10_000, 0.005, 0.001), "communication-bound": (400_000, 0.06, 0.023)}


def rate(problem, placement):
    assert is_allowed(problem, placement)
    return estimate(problem, placement).throughput


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


def percent(rates, of):
    """The mean over the graphs, so that a fast graph counts no more than a slow one."""
    return 100 * fmean(one / other for one, other in zip(rates, of, strict=True))


def greedy_rates(problems):
    return [rate(problem, place(problem, improve=False)) for problem in problems]


def against_the_optimum():
    for kind in graphs.KINDS:
        problems = [graphs.problem(kind, 4, 6, seed) for seed in SEEDS]
        best = [rate(problem, exhaustive(problem)) for problem in problems]
        placed = [rate(problem, place(problem)) for problem in problems]
        matched = [rate(problem, matchmaker(problem)) for problem in problems]
        worst = min(100 * one / other for one, other in zip(placed, best, strict=True))
        yield Figure(f"4 stages, {kind}: of the optimum", percent(placed, best), "%", at_least=99)
        yield Figure("  the worst graph", worst, "%")
        yield Figure("  the greedy pass alone", percent(greedy_rates(problems), best), "%")
        yield Figure("  the matchmaker", percent(matched, best), "%")


def against_annealing():
    for kind, (steps, hot, cold) in SCHEDULES.items():
        problems = [graphs.problem(kind, 15, 17, seed) for seed in SEEDS]
        placed, annealed, hasty, placing, annealing, hurrying = [], [], [], [], [], []
        for seed, problem in enumerate(problems):  # In turn, since the machine's speed drifts.
            placement, seconds = timed(place, problem)
            placed.append(rate(problem, placement))
            placing.append(seconds)
            for rates, times, length in (
                (annealed, annealing, steps),
                (hasty, hurrying, steps // 10),
            ):
                baseline = Annealing(problem, seed)
                rates.append(rate(problem, baseline.run(length, hot, cold)))
                times.append(baseline.seconds_to(1 / (0.99 * rates[-1])))
        yield Figure(
            f"15 stages, {kind}: of annealing", percent(placed, annealed), "%", at_least=95
        )
        yield Figure("  the greedy pass alone", percent(greedy_rates(problems), annealed), "%")
        yield Figure("  time to place", 1000 * fmean(placing), "ms")
        yield Figure("  time to anneal to within 1% of its end", 1000 * fmean(annealing), "ms")
        yield Figure("  that over placing", sum(annealing) / sum(placing), "times", at_least=100)
        yield Figure("  annealing with a tenth of the steps", percent(hasty, annealed), "%")
        yield Figure("  its time, likewise", 1000 * fmean(hurrying), "ms")


def against_the_matchmaker():
    for kind in graphs.KINDS:
        for uneven in 1, 3, 10, 30, 100:
            problems = [graphs.problem(kind, 15, 17, seed, uneven) for seed in SEEDS]
            placed = [rate(problem, place(problem)) for problem in problems]
            for what, sees_load in (
                (f"{kind}, load 1:{uneven}: over the matchmaker", True),
                ("  over one that does not see load", False),
            ):
                matched = [rate(p, matchmaker(p, sees_load=sees_load)) for p in problems]
                yield Figure(what, geometric_mean(placed) / geometric_mean(matched), "times")


def in_a_big_pool():
    problem = graphs.big_problem(stages=100, hosts=10_000, seed=0)
    placement, seconds = timed(place, problem)
    gain = rate(problem, placement) / greedy_rates([problem])[0]
    yield Figure("100 stages among 10,000 hosts: time to place", seconds, "s")
    yield Figure("  throughput over the greedy pass alone", gain, "times")
