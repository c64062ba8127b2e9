"""The unsaved items of one outlet of a live source, on the disk."""

import os
import shutil
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from batchyard.agent.errors import Failed
from batchyard.agent.stages.framing import Splitter
from batchyard.agent.stages.pipes import PIPE_BYTES
from batchyard.wire import Outcome, Port

MOST_BYTES = 1024**3
"""Or a quarter of the free disk, if that is less."""
MOST_AHEAD = 100_000
"""Items that were never read. A pause or a close has to wait for them."""
_SEGMENTS = 64


@dataclass
class _Segment:
    """A file of whole items, with the numbers from ``start`` up to ``end``."""

    path: Path
    start: int
    end: int
    size: int = 0


class Spool:
    """Items are numbered from the source's very first. ``end`` is the number of the next."""

    def __init__(self, folder: Path, port: Port, end: int) -> None:
        folder.mkdir()
        self.end, self.size = end, 0
        self.most_bytes = min(MOST_BYTES, shutil.disk_usage(folder).free // 4)
        self._folder, self._port = folder, port
        self._segments: deque[_Segment] = deque()
        self._furthest = end
        self.rewind(end)

    @property
    def has_room(self) -> bool:
        return self.size <= self.most_bytes and self.end - self._furthest < MOST_AHEAD

    def append(self, items: list[bytes]) -> None:
        if not self._segments or self._segments[-1].size * _SEGMENTS >= self.most_bytes:
            self._segments.append(_Segment(self._folder / str(self.end), self.end, self.end))
        last = self._segments[-1]
        with last.path.open("ab") as file:
            size = file.write(b"".join(items))
        self.end = last.end = self.end + len(items)
        self.size, last.size = self.size + size, last.size + size

    def forget(self, saved: int) -> None:
        while self._segments and self._segments[0].end <= saved:
            self.size -= (first := self._segments.popleft()).size
            first.path.unlink()

    def rewind(self, number: int) -> None:
        if not (self._segments[0].start if self._segments else self.end) <= number <= self.end:
            raise Failed(Outcome.HOST_ERROR, "The items since the last save are no longer here.")
        self._wanted = number
        self._segment: _Segment | None = None
        self._splitter, self._at, self._offset = Splitter(self._port), 0, 0

    def read(self) -> list[bytes]:
        """The next items, of which there must be some. It finds none within a long one."""
        if not self._segment or self._wanted >= self._segment.end:
            self._segment = next(each for each in self._segments if self._wanted < each.end)
            self._at, self._offset = self._segment.start, 0
        with self._segment.path.open("rb") as file:
            if not (data := os.pread(file.fileno(), PIPE_BYTES, self._offset)):
                raise Failed(Outcome.HOST_ERROR, "The items since the last save were damaged.")
        items, unwanted = self._splitter.split(data), self._wanted - self._at
        self._offset, self._at = self._offset + len(data), self._at + len(items)
        self._wanted = max(self._wanted, self._at)
        self._furthest = max(self._furthest, self._at)
        return items[unwanted:]
