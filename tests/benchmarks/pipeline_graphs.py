"""Seeded pipelines, and pools whose CPU and bandwidth are uneven."""

import math
import random

from scheduler.policy.placement.facts import EdgeFacts, Offer, Problem, StageFacts
from scheduler.policy.sizes import Size

LINK = 125e6  # Bytes a second, with no other traffic.
KINDS = {"compute-bound": 0.1, "communication-bound": 10}  # A transfer's time over a stage's.


def chain(rng, stages):
    return [(stage - 1, stage) for stage in range(1, stages)]


def tree(rng, stages):
    """Sources that merge two by two, as cameras do."""
    last = stages - 1
    return [(last - below, last - (below - 1) // 2) for below in range(1, stages)]


def braid(rng, stages):
    """Fan-out and fan-in: each stage reads one or two of the four before it."""
    return [
        (source, stage)
        for stage in range(1, stages)
        for source in rng.sample(range(stage)[-4:], min(stage, rng.choice([1, 1, 2])))
    ]


def problem(kind, stages, hosts, seed, uneven=10):
    """Other work leaves each host's CPU, and each pair's link, from 1 / ``uneven`` to all free.

    A host has one slot, as in the talk, or one time in three it has two.
    """
    rng = random.Random(f"{kind} {stages} {hosts} {seed}")

    def share(spread):
        return math.exp(-rng.random() * math.log(spread))

    shape = (chain, tree, braid)[seed % 3]
    needs = [StageFacts(0.04 * share(10)) for _ in range(stages)]
    edges = [EdgeFacts(*ends, 0.04 * share(10) * KINDS[kind] * LINK) for ends in shape(rng, stages)]
    offers = []
    for host in range(hosts):
        slots = rng.choice([1, 1, 2])
        offers.append(Offer(host, Size(cpus=slots), slots * share(uneven), circle="site"))
    rates = [[0.0] * hosts for _ in range(hosts)]
    for one in range(hosts):
        for other in range(one):
            rates[one][other] = rates[other][one] = LINK * share(uneven)
    return Problem(needs, edges, offers, lambda sender, receiver: rates[sender][receiver])


def big_problem(stages, hosts, seed):
    """One site of unlike hosts. Each has a link of its own, and each stage may use most."""
    rng = random.Random(seed)
    links = [LINK * rng.uniform(0.1, 1) for _ in range(hosts)]
    offers = [
        Offer(
            host, Size(4, rng.uniform(4e9, 64e9)), rng.uniform(0.1, 4), rng.uniform(0.5, 2), 0, link
        )
        for host, link in enumerate(links)
    ]
    allowed = set(rng.sample(range(hosts), hosts * 9 // 10))
    needs = [
        StageFacts(rng.uniform(0.004, 0.04), Size(1, rng.choice([1e9, 2e9, 8e9])), allowed)
        for _ in range(stages)
    ]
    edges = [EdgeFacts(*ends, rng.uniform(0.004, 0.04) * LINK) for ends in braid(rng, stages)]
    return Problem(needs, edges, offers, lambda one, other: min(links[one], links[other]))
