"""Why a pipeline has no placement, in terms of as few of its stages as can be found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from scheduler.policy.placement.facts import EdgeFacts, Obstacle, Problem, Unmet
from scheduler.policy.placement.finding import find
from scheduler.policy.placement.fitting import Effort
from scheduler.policy.placement.seating import seat
from scheduler.policy.placement.units import Unit, candidates, gather


def explain(problem: Problem, units: Sequence[Unit], *, is_proven: bool) -> Unmet:
    """For a problem in which the search found nothing."""
    choices = candidates(units, problem.hosts)
    if stuck := [unit for unit, hosts in zip(units, choices, strict=True) if not hosts]:
        return _on_its_own(problem, stuck)
    if crowd := seat(units, problem.hosts, choices).too_many:
        return Unmet(Obstacle.TOO_FEW, _stages(units[number] for number in crowd))
    if not is_proven:
        return Unmet(Obstacle.TOO_HARD, _stages(units))
    effort, unjoined = Effort(), replace(problem, edges=[])
    if _is_impossible(unjoined, effort):
        return Unmet(Obstacle.TOO_FEW, _fewest(unjoined, effort))
    return Unmet(Obstacle.UNREACHABLE, _fewest(problem, effort))


def _stages(units: Iterable[Unit]) -> tuple[int, ...]:
    return tuple(sorted(stage for unit in units for stage in unit.stages))


def _on_its_own(problem: Problem, stuck: list[Unit]) -> Unmet:
    """Some units have no host even with the pool to themselves."""
    ids = {host.id for host in problem.hosts}

    def is_barred(unit: Unit) -> bool:
        return not ids or (unit.allowed is not None and ids.isdisjoint(unit.allowed))

    singles = gather(replace(problem, stages=[replace(s, beside=()) for s in problem.stages]))
    if barred := _stages(filter(is_barred, singles)):
        return Unmet(Obstacle.NO_HOST, barred)
    members = [singles[stage] for stage in stuck[0].stages]
    for single, hosts in zip(members, candidates(members, problem.hosts), strict=True):
        if not hosts:
            return Unmet(Obstacle.TOO_BIG, _stages([single]))
    obstacle = Obstacle.NO_COMMON_HOST if is_barred(stuck[0]) else Obstacle.TOO_BIG
    return Unmet(obstacle, _stages(stuck[:1]))


def _is_impossible(problem: Problem, effort: Effort) -> bool:
    effort.left -= len(problem.stages) * (len(problem.stages) + len(problem.hosts))
    effort.has_doubts = False
    return find(problem, gather(problem), effort) is None and not effort.has_doubts


def _fewest(problem: Problem, effort: Effort) -> tuple[int, ...]:
    """Leave out each stage without which the rest are still impossible, while effort lasts."""
    kept = list(range(len(problem.stages)))
    for stage in kept.copy():
        rest = [other for other in kept if other != stage]
        if effort.left > 0 and rest and _is_impossible(_only(problem, rest), effort):
            kept = rest
    return tuple(kept)


def _only(problem: Problem, kept: list[int]) -> Problem:
    new = {old: number for number, old in enumerate(kept)}
    stages = [problem.stages[old] for old in kept]
    return replace(
        problem,
        stages=[replace(s, beside=[new[old] for old in s.beside if old in new]) for s in stages],
        edges=[
            EdgeFacts(new[edge.source], new[edge.target], edge.size)
            for edge in problem.edges
            if edge.source in new and edge.target in new
        ],
    )
