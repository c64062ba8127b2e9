"""The processes of a job that has a PID namespace of its own, which none of them can leave."""

import re
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from batchyard.agent import guardian, memory
from batchyard.agent.runners.base import Ending
from batchyard.agent.runners.family import cpu_seconds_of, is_alive, send, send_to_all


class Namespace:
    """A `Running` job: the descendants of an init process, which is the runner's own.

    That is found at or below ``root``, once the ``launcher`` has got so far.
    """

    def __init__(self, launcher: subprocess.Popen[bytes], root: Callable[[], int | None]) -> None:
        self._launcher = launcher
        self._root = root
        self._lock = threading.Lock()
        self._init: psutil.Process | None = None
        self._peak = 0
        self._paused = self._terminating = self._holding_init = False
        self._killed = self._ended = False

    def wait(self) -> Ending:
        """The launcher's exit code, and the job's peak as far as it was seen."""
        memory.watch(self._launcher.pid, self._look)
        with self._lock:
            self._ended = True
            send([self._init] if self._init else [], signal.SIGKILL)
        code = self._launcher.wait()
        if self._holding_init and code == 128 + signal.SIGCONT:  # Apptainer's init, on its release.
            code = 128 + signal.SIGTERM
        return -signal.SIGKILL if code and self._killed else code, self._peak or None

    def pause(self) -> None:
        with self._lock:
            self._paused = True
            send_to_all(self._members, signal.SIGSTOP)

    def resume(self) -> None:
        with self._lock:
            self._paused = False
            send(self._members(), signal.SIGCONT)

    def terminate(self) -> None:
        with self._lock:
            self._paused, self._terminating = False, True
            self._pass_on_terminate()

    def kill(self) -> None:
        with self._lock:
            self._killed = True
            if init := self._find_init():
                send([init], signal.SIGKILL)  # The launcher then clears up, and ends.
            elif not self._ended:
                guardian.kill_group(self._launcher.pid)

    def memory_bytes(self) -> int:
        with self._lock:
            members = self._members()
        return sum(map(memory.share_of, members))

    def cpu_seconds(self) -> float:
        with self._lock:
            members = self._members()
            members += [self._init] if self._init else []
        return sum(map(cpu_seconds_of, members))

    def peak_bytes(self) -> int:
        self._look()
        return self._peak

    def _look(self) -> None:
        """Note the peak, and catch up with what was asked before the job's command had started."""
        with self._lock:
            members = self._members()
            self._peak = max([self._peak, *(memory.peak_of(member.pid) for member in members)])
            if self._paused:
                send(members, signal.SIGSTOP)
            if self._terminating:
                self._pass_on_terminate()
        if self._killed:
            self.kill()

    def _pass_on_terminate(self) -> None:
        """Init would end with the first process, and take the rest along before they were done."""
        if not (init := self._find_init()):
            return
        if self._holding_init:
            if not any(map(is_alive, self._members())):
                send([init], signal.SIGCONT)
        elif members := self._members():
            self._holding_init = True
            send([init], signal.SIGSTOP)
            send(members, signal.SIGTERM)
            send(self._members(), signal.SIGCONT)

    def _members(self) -> list[psutil.Process]:
        init = self._find_init()
        return _processes(_descendants(init.pid)) if init else []

    def _find_init(self) -> psutil.Process | None:
        """It may change: Apptainer unpacks an image in a container of its own."""
        if self._ended:
            return None
        if not (self._init and self._init.is_running()) and (root := self._root()):
            found = filter(_is_init, (root, *_descendants(root)))
            self._init = next(iter(_processes(found)), None)
        return self._init


def _descendants(pid: int) -> Iterator[int]:
    parents = [pid]
    while parents:
        with suppress(OSError):
            for thread in list(Path(f"/proc/{parents.pop()}/task").iterdir()):
                with suppress(OSError):
                    children = list(map(int, (thread / "children").read_bytes().split()))
                    parents += children
                    yield from children


def _is_init(pid: int) -> bool:
    with suppress(OSError):
        return bool(re.search(rb"\nNSpid:.*\d\t1\n", Path(f"/proc/{pid}/status").read_bytes()))
    return False


def _processes(pids: Iterator[int]) -> list[psutil.Process]:
    processes = []
    for pid in pids:
        with suppress(psutil.Error):
            processes.append(psutil.Process(pid))
    return processes
