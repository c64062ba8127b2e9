"""What no policy can beat, to show how much of a gap is there to be closed."""

import heapq
import math
from itertools import accumulate
from statistics import fmean

from scheduler.simulation.scenario import Scenario, Submission


def least_mean_turnaround(scenario: Scenario) -> float:
    """The greater of two bounds. Both have the pool at its mean power, with no backlog in it."""
    batches = [batch for batch in scenario.submissions if not batch.background]
    return max(_alone(scenario, batches), _shortest_first(scenario.power, batches))


def _alone(scenario: Scenario, batches: list[Submission]) -> float:
    """Each batch has the pool to itself, and its jobs move freely to the fastest cores."""
    speeds = sorted((m.speed for m in scenario.machines for _ in range(m.cpus)), reverse=True)
    on = scenario.availability.on_fraction
    powers = [0, *accumulate(speed * on for speed in speeds)]

    def seconds(batch: Submission) -> float:
        # The longest jobs, however many, can use no more than as many of the fastest cores.
        works = enumerate(accumulate(sorted(batch.costs, reverse=True)), 1)
        return max(work / powers[min(math.ceil(jobs / on), len(speeds))] for jobs, work in works)

    return fmean(map(seconds, batches))


def _shortest_first(power: float, batches: list[Submission]) -> float:
    """The pool is one machine, which always works on the batch that has least left."""
    arrivals = sorted((batch.at, sum(batch.costs) / power) for batch in batches)
    left: list[float] = []
    now = waited = 0.0
    for at, seconds in [*arrivals, (math.inf, 0)]:
        while left and now < at:
            step = min(left[0], at - now)
            waited, now = waited + step * len(left), now + step
            if rest := heapq.heappop(left) - step:
                heapq.heappush(left, rest)
        now = at
        heapq.heappush(left, seconds)
    return waited / len(batches)
