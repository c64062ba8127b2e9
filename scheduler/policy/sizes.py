"""What a job takes of a host, or what a host has."""

import math
import operator
from collections.abc import Iterable
from typing import NamedTuple


class Size(NamedTuple):
    cpus: float = 0
    memory_bytes: float = 0
    disk_bytes: float = 0
    gpus: float = 0

    @classmethod
    def least(cls, sizes: Iterable["Size"]) -> "Size":
        return cls(*map(min, zip(*sizes, strict=True)))

    def covers(self, other: "Size") -> bool:
        return all(map(operator.ge, self, other))

    def plus(self, other: "Size") -> "Size":
        return Size(*map(operator.add, self, other))

    def minus(self, other: "Size") -> "Size":
        return Size(*map(operator.sub, self, other))

    def times(self, factor: float) -> "Size":
        return Size(*(factor * amount for amount in self))

    def times_in(self, host: "Size", fraction: float = 1) -> int:
        """How many such jobs fit in a ``fraction`` of the host."""
        fitting = min(has / needs for needs, has in zip(self, host, strict=True) if needs)
        return math.floor(fraction * fitting + 1e-9)

    def is_wide(self, host: "Size", narrowest: "Size") -> bool:
        """It needs more of something than another job does, and than comes with one core."""
        return any(
            needs > least and needs * host.cpus > has
            for needs, has, least in zip(self, host, narrowest, strict=True)
        )
