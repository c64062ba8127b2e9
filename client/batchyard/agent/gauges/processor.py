"""The cores that jobs can get here: those that are idle, and those that they have already."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from batchyard.agent import machine
from batchyard.agent.attempt import Attempt
from batchyard.agent.runners.family import cpu_seconds_of
from batchyard.gauges import Load

_LOOK_SECONDS = 2.0
_REST_FACTOR = 50
"""A reading visits every job's processes. With very many, this keeps it to 2% of a core."""
_MEMORY_SECONDS = 5.0
"""A change of the load is two thirds taken in after this long."""


class Reading(NamedTuple):
    """Totals in seconds: of the clock, of idle cores, and of the agent with all its jobs.

    ``share`` is what one more busy process would get of a core just now, were none idle.
    """

    clock: float
    idle: float
    own: float
    share: float = 0


class Processor:
    def __init__(self, percent: int, running: Callable[[], list[Attempt]]) -> None:
        self._percent = percent
        self._running = running
        self._most = min(machine.usable_cpus(), machine.cpu_quota())
        self._free: float | None = None

    @property
    def load(self) -> Load:
        return Load(round(self._most if self._free is None else self._free, 2), self._percent)

    def keep_measuring(self) -> None:
        with suppress(OSError, psutil.Error):  # Where the system does not tell, all counts as free.
            before, cost = self.read(), 0.0
            while True:
                time.sleep(max(_LOOK_SECONDS, _REST_FACTOR * cost))
                began = time.thread_time()
                self.note(before, before := self.read())
                cost = time.thread_time() - began

    def note(self, before: Reading, after: Reading) -> None:
        seconds = after.clock - before.clock
        # A job that is no child of the agent, as in a container, takes its seconds with it.
        had = max(after.idle - before.idle, 0) + max(after.own - before.own, 0)
        free = min(max(had / seconds, after.share), self._most)
        known = free if self._free is None else self._free
        self._free = free + (known - free) * math.exp(-seconds / _MEMORY_SECONDS)

    def read(self) -> Reading:
        jobs = sum(job.cpu_seconds() for attempt in self._running() if (job := attempt.process))
        own, share = cpu_seconds_of(psutil.Process()) + jobs, machine.usable_cpus() / _runnable()
        return Reading(time.monotonic(), _idle_seconds(), own, min(share, 1))


def _runnable() -> float:
    """The threads that want a core, with this one."""
    with suppress(OSError, ValueError, IndexError):
        return max(int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0]), 1)
    return os.getloadavg()[0] + 1


def _idle_seconds() -> float:
    """Of the cores that the agent may run on."""
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity") and max(own := os.sched_getaffinity(0)) < len(cores):
        cores = [cores[number] for number in own]
    return float(sum(core.idle + getattr(core, "iowait", 0) for core in cores))
