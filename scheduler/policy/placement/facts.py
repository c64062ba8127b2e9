"""What placement is told, and what it answers.

Stages and edges are known by their positions, and hosts by their ids. Work and bytes are for *one
item of the sources*, so a stage that sees a tenth of the items has a tenth of an item's work.
"""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from scheduler.policy.sizes import Size

Placement = tuple[int, ...]
"""The host of each stage."""


@dataclass(frozen=True, slots=True)
class StageFacts:
    work: float  # Seconds of one core of speed 1.
    size: Size = Size(cpus=1)  # noqa: RUF009
    allowed: Collection[int] | None = None  # The hosts that match it, or its pin. None is all.
    beside: Collection[int] = ()  # Stages that share its host. Either may name the other.
    host: int | None = None  # Where it is now. It stays, unless the pipeline is faster otherwise.
    is_fixed: bool = False  # It stays whatever that costs.


@dataclass(frozen=True, slots=True)
class EdgeFacts:
    source: int
    target: int
    size: float  # In bytes.


@dataclass(frozen=True, slots=True)
class Offer:
    """What a host has for this pipeline, including whatever its stages hold there now."""

    id: int
    room: Size  # Slots, memory, disk and GPUs.
    free_cores: float
    speed: float = 1  # Of each core.
    circle: Hashable = None  # Items pass only within a circle. None is a circle of one.
    bandwidth: float = math.inf  # A guess at its best, by which a big pool is thinned out.


@dataclass(frozen=True, slots=True)
class Problem:
    """Every edge leads to a later stage.

    ``bandwidth`` gives the bytes a second from a sender to a receiver in its circle, or 0 if there
    is no way. It is asked about few of a big pool's pairs.
    """

    stages: Sequence[StageFacts]
    edges: Sequence[EdgeFacts]
    hosts: Sequence[Offer]
    bandwidth: Callable[[int, int], float] = lambda sender, receiver: math.inf


class Obstacle(StrEnum):
    NO_HOST = "no_host"  # None of the hosts is allowed to the stage.
    NO_COMMON_HOST = "no_common_host"  # They must share a host, and none is allowed to them all.
    TOO_BIG = "too_big"  # No allowed host has room for the stage, or for those that share one.
    TOO_FEW = "too_few"  # Each would fit, but the hosts have no room for them all at once.
    UNREACHABLE = "unreachable"  # They fit only on hosts that cannot pass items to one another.
    TOO_HARD = "too_hard"  # The search gave up on these stages, so there may yet be a way.


@dataclass(frozen=True, slots=True)
class Unmet:
    obstacle: Obstacle
    stages: tuple[int, ...]
