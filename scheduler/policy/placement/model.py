"""How fast a placement is. All stages work at once, so the slowest of them sets the pace."""

import math
from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple

from scheduler.policy.placement.facts import Offer, Placement, Problem

LEAST_CORES = 0.01
"""A host with nothing free is very slow, and yet better than none."""


class Limit(StrEnum):
    STAGE = "stage"  # A stage uses all the cores that it asked for.
    HOST = "host"  # A host's stages use all its free cores.
    SENDING = "sending"
    RECEIVING = "receiving"


class Term(NamedTuple):
    """The time that one item of the sources takes of something.

    ``stage`` and ``edge`` have the largest part in it. Only sending and receiving have an edge.
    """

    seconds: float
    limit: Limit
    host: int
    stage: int
    edge: int | None = None


class Estimate(NamedTuple):
    terms: list[Term]  # The largest first.

    @property
    def bottleneck(self) -> Term:
        return self.terms[0]

    @property
    def seconds(self) -> float:
        return self.bottleneck.seconds

    @property
    def throughput(self) -> float:
        """Items of the sources in a second. It is infinite if nothing takes any time."""
        return 1 / self.seconds if self.seconds else math.inf


def power(host: Offer) -> float:
    """The work that it can do in a second."""
    return host.speed * max(host.free_cores, LEAST_CORES)


def byte_seconds(problem: Problem, sender: Offer, receiver: Offer) -> float:
    """It is 0 within a host, and infinite where there is no way."""
    if sender is receiver:
        return 0
    if sender.circle is None or sender.circle != receiver.circle:
        return math.inf
    rate = problem.bandwidth(sender.id, receiver.id)
    return 1 / rate if rate else math.inf


def estimate(problem: Problem, placement: Placement) -> Estimate:
    """An edge that has no way takes for ever. Other constraints are not looked at."""
    used = set(placement)
    hosts = {host.id: host for host in problem.hosts if host.id in used}
    parts = []
    for number, (stage, at) in enumerate(zip(problem.stages, placement, strict=True)):
        parts.append(
            Term(stage.work / (hosts[at].speed * stage.size.cpus), Limit.STAGE, at, number)
        )
        parts.append(Term(stage.work / power(hosts[at]), Limit.HOST, at, number))
    for number, edge in enumerate(problem.edges):
        sender, receiver = placement[edge.source], placement[edge.target]
        if sender != receiver:
            each = byte_seconds(problem, hosts[sender], hosts[receiver])
            seconds = edge.size * each if each < math.inf else math.inf
            parts.append(Term(seconds, Limit.SENDING, sender, edge.source, number))
            parts.append(Term(seconds, Limit.RECEIVING, receiver, edge.target, number))
    return Estimate(sorted(_summed(parts), key=lambda term: -term.seconds))


def _summed(parts: list[Term]) -> list[Term]:
    shared = defaultdict(list)
    for part in parts:
        shared[part.limit, part.stage if part.limit is Limit.STAGE else part.host].append(part)
    return [
        max(same, key=lambda part: part.seconds)._replace(seconds=sum(p.seconds for p in same))
        for same in shared.values()
    ]
