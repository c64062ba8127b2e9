"""A file on its way in: hashed as it is written, and read by other threads meanwhile."""

import hashlib
import os
import threading
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path
from typing import BinaryIO, NamedTuple

from batchyard.agent.origin import Extent


class State(Enum):
    GROWING = auto()
    CHECKED = auto()
    GIVEN_UP = auto()


class Standing(NamedTuple):
    """Bytes that were read before ``restarts`` last rose have been thrown away."""

    size: int
    restarts: int
    state: State


class Part:
    """Goes on from what is at ``path``. ``on_growth`` hears of each size before it is reached."""

    def __init__(self, path: Path, on_growth: Callable[[int], None] | None = None) -> None:
        self._on_growth = on_growth
        self._changed = threading.Condition()
        self._writer = path.open("ab")
        try:
            # Apart from the writer, since Linux runs no program that is open for writing.
            self._reader = path.open("rb", buffering=0)
            self._hash = hashlib.file_digest(self._reader, "sha256")
        except OSError:
            self._writer.close()
            raise
        self.standing = Standing(self._reader.tell(), 0, State.GROWING)

    @property
    def size(self) -> int:
        return self.standing.size

    @property
    def extent(self) -> Extent:
        return Extent(self.size, self._hash.hexdigest())

    def append(self, data: bytes | memoryview) -> None:
        size = self.size + len(data)
        if self._on_growth:
            self._on_growth(size)
        self._writer.write(data)
        self._writer.flush()
        self._move_to(self.standing._replace(size=size))
        self._hash.update(data)  # Last, so that the next host does not wait for it.

    def start_again(self) -> None:
        self._move_to(Standing(0, self.standing.restarts + 1, State.GROWING))
        self._writer.truncate(0)
        self._hash = hashlib.sha256()

    def check(self, extent: Extent) -> bool:
        """Whether this is the whole file. Only then are its readers told that it has ended."""
        if is_whole := self.extent == extent:
            self._writer.close()
            self._move_to(self.standing._replace(state=State.CHECKED))
        return is_whole

    def close(self) -> None:
        if self.standing.state is State.GROWING:
            self._move_to(self.standing._replace(state=State.GIVEN_UP))
        self._reader.close()
        self._writer.close()

    # For other threads.

    def open(self) -> BinaryIO:
        """For `os.pread`. It stays good when the file is renamed or deleted."""
        return os.fdopen(os.dup(self._reader.fileno()), "rb", buffering=0)

    def wait_for_change(self, since: Standing, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.standing != since, seconds)

    def _move_to(self, standing: Standing) -> None:
        with self._changed:
            self.standing = standing
            self._changed.notify_all()
