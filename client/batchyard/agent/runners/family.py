"""All the processes of one job, however they have scattered."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from batchyard.agent import guardian, memory

_MAX_ROUNDS = 20
_STRANGER_SECONDS = 10
"""For how long a number is trusted not to have passed to a new process."""


class Family:
    """A `Running` job: its leader's session, whatever bears its marker, and their descendants.

    Nothing is looked up until it is needed, and then only the processes that are new.
    """

    def __init__(self, leader: int, marker: str) -> None:
        self._leader = leader
        self._marker = marker
        self._lock = threading.Lock()
        self._members: dict[int, psutil.Process] = {}
        self._strangers: set[int] = set()
        self._strangers_until = 0.0
        self._terminating = self._ended = False

    def pause(self) -> None:
        with self._lock:
            send_to_all(self._find, signal.SIGSTOP)

    def resume(self) -> None:
        with self._lock:
            send(self._find(), signal.SIGCONT)

    def terminate(self) -> None:
        with self._lock:
            self._terminating = True
            send(self._find(), signal.SIGTERM)
        self.resume()  # A frozen process hears nothing.

    def kill(self) -> None:
        with self._lock:
            # Frozen first, or the death of a parent could hide its newest child.
            send_to_all(self._find, signal.SIGSTOP)
            send_to_all(self._find, signal.SIGKILL)

    def memory_bytes(self) -> int:
        with self._lock:
            members = self._find()
        return sum(map(memory.share_of, members))

    def cpu_seconds(self) -> float:
        with self._lock:
            members = self._find()
        return sum(map(cpu_seconds_of, members))

    def peak_bytes(self) -> int:
        return 0 if self._ended else memory.peak_below(self._leader)

    def end(self) -> None:
        """Once the leader has ended, kill the rest. The guardian looks for any not known here.

        Those that were asked to end are waited for: they may be saving their state.
        """
        while self._terminating and self._has_survivors():
            time.sleep(0.05)
        with self._lock:
            self._ended = True
            send(list(self._members.values()), signal.SIGKILL)

    def _has_survivors(self) -> bool:
        with self._lock:
            return any(map(is_alive, self._find()))

    def _find(self) -> list[psutil.Process]:
        if self._ended:
            return []
        living = set(psutil.pids())
        if (now := time.monotonic()) > self._strangers_until:
            self._strangers, self._strangers_until = set(), now + _STRANGER_SECONDS
        self._strangers &= living
        self._members = {p: m for p, m in self._members.items() if p in living and m.is_running()}
        for pid in sorted(living - self._strangers):
            self._belongs(pid)
        return list(self._members.values())

    def _belongs(self, pid: int) -> bool:
        if pid in self._members or pid in self._strangers or not pid:
            return pid in self._members
        self._strangers.add(pid)
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if (
                os.getsid(pid) == self._leader
                or self._belongs(process.ppid())
                or guardian.marker_of(process) == self._marker
            ):
                self._strangers.remove(pid)
                self._members[pid] = process
        return pid in self._members


def send(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def send_to_all(find: Callable[[], list[psutil.Process]], number: signal.Signals) -> None:
    """Also reaches those that are born meanwhile, given a signal that stops their parents."""
    reached: set[psutil.Process] = set()
    for _ in range(_MAX_ROUNDS):
        if not (fresh := [process for process in find() if process not in reached]):
            return
        send(fresh, number)
        reached.update(fresh)


def cpu_seconds_of(process: psutil.Process) -> float:
    with suppress(psutil.Error):
        times = process.cpu_times()
        return times.user + times.system + times.children_user + times.children_system
    return 0


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
