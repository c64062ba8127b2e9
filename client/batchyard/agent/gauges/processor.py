"""The cores that jobs can get here: those that are idle, and those that they have already."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from batchyard.agent import machine
from batchyard.gauges import Load

_LOOK_SECONDS = 2.0
_MEMORY_SECONDS = 5.0
"""A change of the load is two thirds taken in after this long."""


class Reading(NamedTuple):
    """Totals in seconds: of the clock, of idle cores, and of the agent with all its jobs."""

    clock: float
    idle: float
    own: float


class Processor:
    def __init__(self, percent: int, has_jobs: Callable[[], object]) -> None:
        self._percent = percent
        self._has_jobs = has_jobs
        self._most = min(machine.usable_cpus(), machine.cpu_quota())
        self._free: float | None = None

    @property
    def load(self) -> Load:
        return Load(round(self._most if self._free is None else self._free, 2), self._percent)

    def keep_measuring(self) -> None:
        with suppress(OSError, psutil.Error):  # Where the system does not tell, all counts as free.
            before = self.read()
            while True:
                time.sleep(_LOOK_SECONDS)
                self.note(before, before := self.read())

    def note(self, before: Reading, after: Reading) -> None:
        seconds = after.clock - before.clock
        # A process that its parent has left takes its seconds with it.
        had = max(after.idle - before.idle, 0) + max(after.own - before.own, 0)
        free = min(had / seconds, self._most)
        known = free if self._free is None else self._free
        self._free = free + (known - free) * math.exp(-seconds / _MEMORY_SECONDS)

    def read(self) -> Reading:
        agent = psutil.Process()
        jobs = agent.children(recursive=True) if self._has_jobs() else []
        return Reading(time.monotonic(), _idle_seconds(), sum(map(_used_by, [agent, *jobs])))


def _idle_seconds() -> float:
    """Of the cores that the agent may run on."""
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity") and max(own := os.sched_getaffinity(0)) < len(cores):
        cores = [cores[number] for number in own]
    return float(sum(core.idle + getattr(core, "iowait", 0) for core in cores))


def _used_by(process: psutil.Process) -> float:
    """With its children that have ended."""
    with suppress(psutil.Error):
        times = process.cpu_times()
        return float(times.user + times.system + times.children_user + times.children_system)
    return 0
