"""Where a stage's time goes in one run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from batchyard.stages import Flow, Meter


class Clock:
    def __init__(self, cpu_seconds: Callable[[], float], cpus: int) -> None:
        self._cpu_seconds, self._cpus = cpu_seconds, max(cpus, 1)
        self._cpu_before = cpu_seconds()
        self._seen_at = time.monotonic()
        self._totals, self._lately = Meter(), Meter()
        self._stops = 0

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stops += 1
        yield
        self.note(starved=False, blocked=False)
        self.settle()
        self._stops -= 1

    def note(self, *, starved: bool, blocked: bool) -> None:
        """How things stand, which is taken to be how they have stood since the last note."""
        seconds = (now := time.monotonic()) - self._seen_at
        self._seen_at = now
        self._lately.seconds += seconds
        if blocked:
            self._lately.blocked_seconds += seconds
        elif starved:
            self._lately.starved_seconds += seconds

    def settle(self) -> None:
        """With its pipe empty, a program may yet be at work on what it has read. Its CPU tells."""
        totals, lately, self._lately = self._totals, self._lately, Meter()
        cpu = max(self._cpu_seconds() - self._cpu_before, 0)
        self._cpu_before += cpu
        if self._stops:
            return
        idle = lately.starved_seconds + lately.blocked_seconds
        share = min(max(lately.seconds - cpu / self._cpus, 0) / idle, 1) if idle else 0
        totals.seconds += lately.seconds
        totals.cpu_seconds += cpu
        totals.starved_seconds += share * lately.starved_seconds
        totals.blocked_seconds += share * lately.blocked_seconds

    def read(self, taken: list[Flow], given: list[Flow]) -> Meter:
        self.settle()
        return replace(self._totals, taken=taken, given=given)
