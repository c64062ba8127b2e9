"""A caller's requests take turns, so that however many come at once, few of them use the server.

A turn belongs to the thread that serves the request, and lasts until the answer has been sent.
"""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.core.signals import request_finished
from django.dispatch import receiver

from scheduler.database.sets import release_connection

AT_ONCE = 4
IN_LINE = 64
PATIENCE_SECONDS = 10


@dataclass
class _Line:
    caller: Hashable
    turns: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(AT_ONCE))
    requests: int = 0
    waiting: int = 0


class _Mine(threading.local):
    line: _Line | None = None


_lines: dict[Hashable, _Line] = {}
_lock = threading.Lock()
_mine = _Mine()


def take(caller: Hashable) -> bool:
    """Wait for a turn. False if the line is too long or too slow."""
    end()
    with _lock:
        line = _lines.get(caller) or _lines.setdefault(caller, _Line(caller))
        line.requests += 1
    if line.turns.acquire(blocking=False) or _wait_in(line):
        _mine.line = line
        return True
    _leave(line)
    return False


@receiver(request_finished)
def end(**signal: object) -> None:
    if line := _mine.line:
        _mine.line = None
        line.turns.release()
        _leave(line)


@contextmanager
def idle() -> Iterator[None]:
    """Around a wait, which must keep neither a turn nor a connection of the database's pool."""
    release_connection()
    if line := _mine.line:
        line.turns.release()
    try:
        yield
    finally:
        if line:
            line.turns.acquire()


def _wait_in(line: _Line) -> bool:
    with _lock:
        if line.waiting >= IN_LINE:
            return False
        line.waiting += 1
    try:
        release_connection()
        return line.turns.acquire(timeout=PATIENCE_SECONDS)
    finally:
        with _lock:
            line.waiting -= 1


def _leave(line: _Line) -> None:
    with _lock:
        line.requests -= 1
        if not line.requests:
            del _lines[line.caller]
