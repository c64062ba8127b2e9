import math
import random
from dataclasses import replace

from scheduler.policy.placement.facts import EdgeFacts, Offer, Problem, StageFacts
from scheduler.policy.sizes import Size


def host(number, slots=1, free=None, circle="site", **more):
    return Offer(number, Size(slots), slots if free is None else free, circle=circle, **more)


def stage(work=1, cpus=1, **more):
    return StageFacts(work, Size(cpus), **more)


def chain(stages, hosts, size=0, rates=None, usual=math.inf):
    """``rates`` has the bandwidth of some pairs, as ``{(sender, receiver): rate}``."""
    edges = [EdgeFacts(number - 1, number, size) for number in range(1, len(stages))]
    return Problem(stages, edges, hosts, lambda *pair: (rates or {}).get(pair, usual))


def running(problem, placement):
    stages = [replace(s, host=at) for s, at in zip(problem.stages, placement, strict=True)]
    return replace(problem, stages=stages)


def tangled(seed):
    """A small problem with every kind of constraint. About half have no placement."""
    rng = random.Random(seed)
    ids, count = rng.sample(range(1, 50), rng.randint(2, 4)), rng.randint(2, 4)

    def sometimes(value, otherwise=None):
        return value if rng.random() < 0.2 else otherwise

    hosts = [
        Offer(
            number,
            Size(rng.randint(1, 4), rng.randint(2, 6), sometimes(3, math.inf), rng.randint(0, 2)),
            free_cores=rng.choice([0, 0.3, 1, 2.5]),
            speed=rng.uniform(0.5, 2),
            circle=sometimes(rng.choice([None, "far"]), "site"),
        )
        for number in ids
    ]
    stages = [
        StageFacts(
            work=sometimes(0, rng.random()),
            size=Size(sometimes(2, 1), rng.randint(0, 3), sometimes(2, 0), sometimes(1, 0)),
            allowed=sometimes(set(rng.sample(ids, rng.randint(1, 2)))),
            beside=sometimes([rng.randrange(count)], ()),
            host=(home := sometimes(rng.choice([*ids, 99]))),
            is_fixed=home is not None and rng.random() < 0.5,
        )
        for _ in range(count)
    ]
    edges = [
        EdgeFacts(source, target, sometimes(0, rng.random()))
        for target in range(count)
        for source in range(target)
        for _ in range(rng.choice([0, 0, 1, 1, 2]))
    ]
    rates = {(a, b): sometimes(0, rng.uniform(0.1, 4)) for a in ids for b in ids if a != b}
    return Problem(stages, edges, hosts, lambda *pair: rates[pair])
