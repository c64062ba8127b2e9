"""Riding out a server restart or a cut connection."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from batchyard.sdk import progress
from batchyard.sdk.errors import BatchyardError, Throttled, Unreachable

T = TypeVar("T")

TRANSFER_SECONDS = 120.0
QUIET_SECONDS = 3.0


def pauses() -> Iterator[float]:
    """Short at first, when news is likeliest, then long enough to spare the server."""
    pause = 0.1
    while True:
        yield pause
        pause = min(pause * 1.2, 1.5)


class Patience:
    """Bears failures until they have lasted ``seconds`` with nothing gained in between."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = TRANSFER_SECONDS if seconds is None else seconds
        self.reset()

    def reset(self) -> None:
        self._since: float | None = None
        self._pauses = pauses()
        self._told = False

    def bear(self, error: BatchyardError) -> None:
        """Pause before the next try, or raise ``error`` if it has gone on for too long."""
        if self._since is None:
            self._since = time.monotonic()
        lasted = time.monotonic() - self._since
        if lasted >= self._seconds:
            raise error
        if lasted >= QUIET_SECONDS and not self._told:
            trouble = "busy" if isinstance(error, Throttled) else "not answering"
            progress.note(f"The server is {trouble}. Still trying.")
            self._told = True
        time.sleep(error.seconds if isinstance(error, Throttled) else next(self._pauses))


def patiently(call: Callable[[], T], seconds: float | None = None) -> T:
    """Repeat ``call``, which must be safe to repeat, until the server answers it."""
    patience = Patience(seconds)
    while True:
        try:
            return call()
        except Unreachable as error:
            patience.bear(error)
