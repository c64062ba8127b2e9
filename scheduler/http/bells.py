"""Waking the requests that wait in any web process of this machine, at once.

A bell is only a nudge. Waiters look at the database every `LOOK_SECONDS` anyway, which is how they
learn of what other machines do. Each process that has had a waiter reads a named pipe of its own.
"""

import atexit
import errno
import os
import socket
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from time import monotonic
from typing import Generic, TypeVar

from django.conf import settings

from scheduler.database.sets import release_connection

T = TypeVar("T")

LOOK_SECONDS = 0.1


class Bell:
    def __init__(self, name: str) -> None:
        self._name = name
        self._rung = threading.Condition()
        self._listener: threading.Thread | None = None
        self.rings = 0
        """How many this process has heard."""

    @cached_property
    def _folder(self) -> Path:
        # Machines may share the data folder, but a pipe works only within one.
        return settings.DATA_DIR / "bells" / socket.gethostname() / self._name

    def ring(self) -> None:
        for path in self._folder.glob("*.pipe"):
            try:
                pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
            except OSError as error:
                if error.errno == errno.ENXIO:  # Its process was killed.
                    path.unlink(missing_ok=True)
                continue
            with suppress(BlockingIOError, BrokenPipeError):
                os.write(pipe, b"!")
            os.close(pipe)

    def wait(self, heard: int, seconds: float) -> None:
        """Return when `rings` is no longer ``heard``, or the time is up."""
        with self._rung:
            if not self._listener:
                self._listener = threading.Thread(target=self._listen, daemon=True)
                self._listener.start()
            self._rung.wait_for(lambda: self.rings != heard, seconds)

    def _listen(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        os.mkfifo(new := self._folder / uuid.uuid4().hex)
        pipe = os.open(new, os.O_RDWR)  # As a writer too, it never reads an end.
        atexit.register(new.rename(new.with_suffix(".pipe")).unlink, missing_ok=True)
        while os.read(pipe, 4096):
            with self._rung:
                self.rings += 1
                self._rung.notify_all()


class Lookout(Generic[T]):
    """Reads something for all the waiters of a process: once an interval, and after each ring."""

    def __init__(self, bell: Bell, read: Callable[[], T]) -> None:
        self.bell, self._read = bell, read
        self._looking = threading.Lock()
        self._last: tuple[float, int, T] | None = None

    def next_look(self, heard: int, since: float) -> tuple[int, T]:
        """Wait, then give the rings so far and a reading that is no older than ``since``."""
        self.bell.wait(heard, LOOK_SECONDS)
        with self._looking:
            now, rings = monotonic(), self.bell.rings
            last = self._last
            if not last or last[1] != rings or last[0] <= max(since, now - LOOK_SECONDS):
                last = self._last = (now, rings, self._read())
                release_connection()
            return rings, last[2]
