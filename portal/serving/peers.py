"""A client's socket, whose slowness costs the server a spare thread and nothing else.

A request that has waited a second for its client needs one of a fixed number of seats, and the
web server has a thread for each seat beyond those that it works with.
"""

import errno
import math
import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, TypeVar

from scheduler.http import turns

T = TypeVar("T")

GRACE_SECONDS = 1.0
LINGER_SECONDS = 2.0
_BLOCK = 256 * 1024


class Seats:
    def __init__(self, count: int) -> None:
        self._count = count
        self._taken: set[Peer] = set()
        self._lock = threading.Lock()

    def take(self, peer: "Peer") -> bool:
        """When all are taken, a transfer that stands still gives way. One that moves does not."""
        with self._lock:
            if peer not in self._taken and len(self._taken) >= self._count:
                stillest = max(self._taken, key=Peer.still_seconds)
                if stillest.still_seconds() < GRACE_SECONDS:
                    return False
                stillest.cut()
                self._taken.remove(stillest)
            self._taken.add(peer)
            return True

    def leave(self, peer: "Peer") -> None:
        with self._lock:
            self._taken.discard(peer)


class Peer:
    """Blocks as gunicorn expects, over a socket that never does.

    Being cut looks to both ends like a lost connection, which every client sends again after.
    """

    def __init__(self, sock: socket.socket, seats: Seats, stall_seconds: float) -> None:
        sock.setblocking(False)
        self._sock, self._seats, self._stall_seconds = sock, seats, stall_seconds
        self._timeout: float | None = None
        self._still_since = math.inf
        self._waited = 0.0
        self._is_cut = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sock, name)

    def setblocking(self, flag: bool) -> None:
        self._timeout = None

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def gettimeout(self) -> float | None:
        return self._timeout

    def recv(self, size: int) -> bytes:
        data = self._when_ready(select.POLLIN, self._sock.recv, size)
        if self._is_cut:  # Or half of a form would pass for the whole.
            raise ConnectionResetError(errno.ECONNRESET, "The client was too slow")
        return data

    def send(self, data: bytes | memoryview) -> int:
        return self._when_ready(select.POLLOUT, self._sock.send, data)

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.send(rest) :]

    def still_seconds(self) -> float:
        return max(monotonic() - self._still_since, 0)

    def end_request(self) -> None:
        self._seats.leave(self)
        self._waited = 0

    def linger(self) -> None:
        """Closing on unread bytes resets the connection, and the client may miss its refusal."""
        end = monotonic() + LINGER_SECONDS
        with suppress(OSError):
            self._sock.shutdown(socket.SHUT_WR)
            self.settimeout(LINGER_SECONDS)
            while self.recv(_BLOCK) and monotonic() < end:
                pass
        self.cut()

    def cut(self) -> None:
        self._is_cut = True
        with suppress(OSError):
            self._sock.shutdown(socket.SHUT_RDWR)

    def _when_ready(self, event: int, move: Callable[[Any], T], argument: object) -> T:
        try:
            while True:
                with suppress(BlockingIOError):
                    return move(argument)
                with turns.idle():
                    self._wait(event)
        finally:
            self._still_since = math.inf

    def _wait(self, event: int) -> None:
        """For a moment only: the kernel takes more bytes well before it says that it would."""
        began = monotonic()
        self._still_since = min(self._still_since, began)
        if self._timeout is not None and self.still_seconds() >= self._timeout:
            raise TimeoutError
        needs_seat = self._waited >= GRACE_SECONDS
        if self.still_seconds() >= self._stall_seconds or (
            needs_seat and not self._seats.take(self)
        ):
            self.cut()
        poll = select.poll()
        poll.register(self._sock, event)
        poll.poll(GRACE_SECONDS * 1000)
        self._waited += monotonic() - began
