"""The server's copy of a file, and why this host may read it."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from batchyard.agent.attempt import Attempt
from batchyard.agent.server import Server
from batchyard.relays import Join
from batchyard.wire import InputFile

Reading = AbstractContextManager[tuple[int, Iterator[bytes]]]
"""Where an answer starts, which is 0 if the offset was ignored, and its bytes."""


class Extent(NamedTuple):
    """What the server has so far. There is no ``sha256`` while a stream still flows."""

    size: int
    sha256: str = ""


class Origin(Protocol):
    name: str
    cancelled: threading.Event
    join: Join

    def extent(self) -> Extent:
        """The server's own word, by which every copy is checked."""

    def read(self, offset: int, direct: bool) -> Reading:
        """All that is left, or some of a flowing stream. With ``direct``, it may come from S3."""


class Input:
    """The origin of one of an attempt's files."""

    def __init__(self, server: Server, attempt: Attempt, file: InputFile) -> None:
        self.name, self.cancelled = file.name, attempt.cancelled
        self.join = Join(file.sha256, attempt.id)
        self._server, self._file = server, file

    def extent(self) -> Extent:
        return Extent(self._file.size, self._file.sha256)

    def read(self, offset: int, direct: bool) -> Reading:
        return self._server.download(self.join.attempt, self._file.sha256, offset, direct)
