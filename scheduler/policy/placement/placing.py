"""Finding a placement."""

from itertools import product

from scheduler.policy.placement.facts import Obstacle, Placement, Problem, Unmet
from scheduler.policy.placement.model import estimate
from scheduler.policy.sizes import Size


def place(problem: Problem, seed: int = 0) -> Placement | Unmet:
    rooms = {host.id: host.room for host in problem.hosts}
    choices = [
        [s.host] if s.is_fixed else [h for h in rooms if s.allowed is None or h in s.allowed]
        for s in problem.stages
    ]

    def fits(placement: Placement) -> bool:
        left = dict(rooms)
        for stage, at in zip(problem.stages, placement, strict=True):
            if at not in left or any(placement[other] != at for other in stage.beside):
                return False
            left[at] = left[at].minus(stage.size)
        roomy = all(room.covers(Size()) for room in left.values())
        return roomy and estimate(problem, placement).throughput > 0

    found = filter(fits, product(*choices))
    everything = Unmet(Obstacle.TOO_FEW, tuple(range(len(choices))))
    return min(found, key=lambda p: estimate(problem, p).seconds, default=everything)


def why_not(problem: Problem) -> Unmet | None:
    found = place(problem)
    return found if isinstance(found, Unmet) else None
