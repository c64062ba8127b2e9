"""Waiting for a job, and learning the most memory that any one of its processes held.

The kernel keeps that figure. But Linux starts it at the size of the parent, which is the agent,
so a job that stays smaller is measured by looking at its processes now and then.
"""

import os
import re
import select
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

_FIRST_LOOK_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 2.0
_LONGEST_WATCHFUL_PAUSE_SECONDS = 0.5
_MAX_PROCESSES = 50
_SLACK_BYTES = 2 * 1024 * 1024
"""The kernel's counts of pages are not exact."""

_own_peak = 0


def wait(pid: int) -> tuple[int, int | None]:
    """Reap a child. Returns its exit code, and its peak in bytes unless it was gone too soon."""
    seen = _watch(pid) if sys.platform == "linux" else 0
    _, status, usage = os.wait4(pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if sys.platform == "linux" and _may_be_the_agents(peak):
        peak = seen
    return os.waitstatus_to_exitcode(status), peak or None


def watch(pid: int, look: Callable[[], None]) -> None:
    """Call ``look`` until a child ends, often at first, and leave the child to be reaped."""
    ending, pause = select.poll(), _FIRST_LOOK_SECONDS
    with ExitStack() as stack:
        with suppress(OSError, AttributeError):  # Before Linux 5.3, the end is noticed later.
            stack.callback(os.close, handle := os.pidfd_open(pid))
            ending.register(handle, select.POLLIN)
        while not (ending.poll(pause * 1000) or _has_ended(pid)):
            look()
            pause = min(pause * 1.5, _LONGEST_WATCHFUL_PAUSE_SECONDS)


def _has_ended(pid: int) -> bool:
    return bool(os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))


def share_of(process: psutil.Process) -> int:
    """What a process holds now. On Linux, a page that several share is divided among them."""
    with suppress(psutil.Error):
        # From vfork to exec, a child has all of its parent's memory for its own.
        if psutil.Process(process.ppid()).memory_info() == process.memory_info():
            return 0
    with suppress(psutil.Error):
        if sys.platform == "linux":
            with suppress(psutil.AccessDenied):
                return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)
    return 0


def _may_be_the_agents(peak: int) -> bool:
    """The agent's own peak never falls, so it is read again only when the answer may change."""
    global _own_peak
    if peak > _own_peak + _SLACK_BYTES:
        _own_peak = peak_of("self")
    return peak <= _own_peak + _SLACK_BYTES


def _watch(pid: int) -> int:
    """The highest peak that was seen before the process ended, or outgrew the agent."""
    try:
        handle = os.pidfd_open(pid)
    except (OSError, AttributeError):  # A kernel, or a build of Python, from before Linux 5.3.
        return 0
    try:
        ending, seen, pause = select.poll(), 0, _FIRST_LOOK_SECONDS
        ending.register(handle, select.POLLIN)
        while not ending.poll(pause * 1000):
            seen = max(seen, peak_below(pid))
            if seen > 2 * peak_of("self"):
                break
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        return seen
    finally:
        os.close(handle)


def peak_below(pid: int) -> int:
    return max(map(peak_of, _family(pid)))


def _family(pid: int) -> list[str]:
    family = [str(pid)]
    for member in family:
        with suppress(OSError):
            children = Path(f"/proc/{member}/task/{member}/children").read_text().split()
            family += children[: _MAX_PROCESSES - len(family)]
    return family


def peak_of(process: int | str) -> int:
    with suppress(OSError):
        if found := re.search(rb"\nVmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_bytes()):
            return int(found[1]) * 1024
    return 0
