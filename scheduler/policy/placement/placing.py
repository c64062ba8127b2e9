"""Giving each stage a host, or saying why that cannot be done."""

from scheduler.policy.placement import obstacles
from scheduler.policy.placement.facts import Placement, Problem, Unmet
from scheduler.policy.placement.finding import find
from scheduler.policy.placement.fitting import Effort
from scheduler.policy.placement.units import gather


def place(problem: Problem, seed: int = 0, *, improve: bool = True) -> Placement | Unmet:
    """The neediest stage first, each on its cheapest host. Then a short search for better.

    ``seed`` orders the stages that nothing else tells apart.
    """
    if not problem.stages:
        return ()
    units, effort = gather(problem), Effort()
    found = find(problem, units, effort, seed, improve=improve)
    return found or obstacles.explain(problem, units, is_proven=not effort.has_doubts)


def why_not(problem: Problem) -> Unmet | None:
    found = place(problem, improve=False)
    return found if isinstance(found, Unmet) else None
