"""What placement is compared with. Each returns the host of each stage."""

import math
import random
import time
from itertools import product

from scheduler.policy.placement import model
from scheduler.policy.sizes import Size


def candidates(problem, stage):
    return [
        host
        for host in problem.hosts
        if (stage.allowed is None or host.id in stage.allowed)
        and (not stage.is_fixed or host.id == stage.host)
    ]


def is_allowed(problem, placement):
    """Whether it meets every constraint."""
    rooms = {host.id: host.room for host in problem.hosts}
    for stage, at in zip(problem.stages, placement, strict=True):
        is_apart = any(placement[other] != at for other in stage.beside)
        if is_apart or all(host.id != at for host in candidates(problem, stage)):
            return False
        rooms[at] = rooms[at].minus(stage.size)
    has_room = all(room.covers(Size()) for room in rooms.values())
    return has_room and model.estimate(problem, placement).throughput > 0


def exhaustive(problem):
    """The best of all placements, or None if there is none."""
    choices = [[host.id for host in candidates(problem, stage)] for stage in problem.stages]
    allowed = (placement for placement in product(*choices) if is_allowed(problem, placement))
    return min(allowed, key=lambda each: model.estimate(problem, each).seconds, default=None)


def matchmaker(problem, seed=0, *, sees_load=True):
    """E-Condor: each stage in turn gets the matching host that would run it fastest.

    It knows nothing of edges, or of the stages to come. Unless it ``sees_load``, it goes by the
    hosts' rated speeds. Ties are broken at random.
    """
    rng, rooms = random.Random(seed), {host.id: host.room for host in problem.hosts}
    placement = []
    for stage in problem.stages:

        def rank(host, cpus=stage.size.cpus):
            sharing = host.room.cpus - rooms[host.id].cpus + cpus
            part = min(host.free_cores / sharing, 1) if sees_load else 1
            return host.speed * part, rng.random()

        fitting = (host for host in candidates(problem, stage) if rooms[host.id].covers(stage.size))
        placement.append(max(fitting, key=rank).id)
        rooms[placement[-1]] = rooms[placement[-1]].minus(stage.size)
    return tuple(placement)


class Annealing:
    """Simulated annealing of the model's time, for stages of one slot that may go anywhere.

    A step exchanges the contents of two slots, and works out only the terms that this changes.
    ``history`` has the CPU time and the model's time at each new best.
    """

    def __init__(self, problem, seed):
        self._began, self._rng = time.process_time(), random.Random(seed)
        hosts = self._hosts = problem.hosts
        self._slots = [at for at, host in enumerate(hosts) for _ in range(int(host.room.cpus))]
        self._rng.shuffle(self._slots)  # The first are the stages', and the rest are empty.
        self._alone = [[stage.work / host.speed for host in hosts] for stage in problem.stages]
        self._shared = [[s.work / model.power(host) for host in hosts] for s in problem.stages]
        self._byte = [[model.byte_seconds(problem, a, b) for b in hosts] for a in hosts]
        self._edges = [(edge.source, edge.target, edge.size) for edge in problem.edges]
        self._touching = [
            {edge for edge in self._edges if slot in edge[:2]} for slot in range(len(self._slots))
        ]
        self.history, self.best = [], None

    def _all_terms(self):
        """Each host's computing, sending and receiving, and then each stage's own time."""
        at, count = self._slots, len(self._hosts)
        terms = [0.0] * 3 * count + [row[at[stage]] for stage, row in enumerate(self._alone)]
        for stage, row in enumerate(self._shared):
            terms[at[stage]] += row[at[stage]]
        for source, target, size in self._edges:
            seconds = size * self._byte[at[source]][at[target]]
            terms[count + at[source]] += seconds
            terms[2 * count + at[target]] += seconds
        return terms

    def run(self, steps, hot, cold):
        """A step that is worse by a factor f is taken with the chance f ** (-1 / temperature)."""
        at, alone, shared, byte = self._slots, self._alone, self._shared, self._byte
        stages, slots, chance = len(alone), len(at), self._rng.random
        sending, receiving, own = (n * len(self._hosts) for n in (1, 2, 3))
        touched = [[tuple(a | b) for b in self._touching] for a in self._touching[:stages]]
        terms = self._all_terms()
        cost = best = self._note(max(terms))
        temperature, cooling = hot, (cold / hot) ** (1 / steps)
        for _ in range(steps):
            temperature *= cooling
            one, other = int(chance() * stages), int(chance() * slots)
            here, there = at[one], at[other]
            if here == there:
                continue
            bearable = cost * (1 - chance()) ** -temperature
            if shared[one][there] > bearable or (other < stages and shared[other][here] > bearable):
                continue
            new = terms.copy()
            for stage, old, host in (one, here, there), (other, there, here):
                if stage < stages:
                    new[old] -= shared[stage][old]
                    new[host] += shared[stage][host]
                    new[own + stage] = alone[stage][host]
            for source, target, size in touched[one][other]:
                seconds = size * byte[at[source]][at[target]]
                new[sending + at[source]] -= seconds
                new[receiving + at[target]] -= seconds
            at[one], at[other] = there, here
            for source, target, size in touched[one][other]:
                seconds = size * byte[at[source]][at[target]]
                new[sending + at[source]] += seconds
                new[receiving + at[target]] += seconds
            if (new_cost := max(new)) > bearable:
                at[one], at[other] = here, there
                continue
            terms, cost = new, new_cost
            if cost < best:
                best = self._note(cost)
        return self.best

    def _note(self, cost):
        self.history.append((time.process_time() - self._began, cost))
        self.best = tuple(self._hosts[at].id for at in self._slots[: len(self._alone)])
        return cost

    def seconds_to(self, cost):
        """The CPU time after which it first had that, or infinity."""
        return next((seconds for seconds, best in self.history if best <= cost), math.inf)
