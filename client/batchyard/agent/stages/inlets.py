"""One input of a stage: merging its edges, and letting in no more than it will soon use.

A cut waits behind all that was let in, and a pipe alone holds hours of a slow program's short
lines. So the window is counted in items, and is what the program takes in a moment.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from batchyard.agent.stages.channels import LEAST_WINDOW, WIDE_WINDOW_BYTES, Receiver
from batchyard.agent.stages.pipes import InPipe
from batchyard.agent.stages.waiting import Changes
from batchyard.wire import Port

_WINDOW_SECONDS = 0.5
_MEMORY_SECONDS = 2
"""The pace is taken over longer than a window, or each stage of a chain would magnify a burst."""
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.001, 0.02
_STALL_SECONDS = 0.1


class Inlet:
    def __init__(self, port: Port, changes: Changes) -> None:
        self.port = port
        self.receivers = deque(Receiver(edge, changes) for edge in port.edges)
        self._changes = changes
        self._pipe: InPipe | None = None
        self._recent: deque[tuple[float, int]] = deque()
        self._recent_items = 0
        self._moved_at = time.monotonic()

    @property
    def has_items(self) -> bool:
        return any(receiver.has_items for receiver in self.receivers)

    @property
    def is_at_cut(self) -> bool:
        return all(receiver.is_at_cut for receiver in self.receivers)

    @property
    def is_starved(self) -> bool:
        return not (self.has_items or self.is_at_cut or (self._pipe and self._pipe.unread_items()))

    @property
    def is_full(self) -> bool:
        return any(receiver.waiting_bytes >= WIDE_WINDOW_BYTES for receiver in self.receivers)

    def pass_cut(self) -> int:
        """The number of its save, or 0 if all the edges have ended."""
        return max(receiver.pass_cut() for receiver in self.receivers)

    async def feed(self, pipe: InPipe, is_blocked: Callable[[], bool]) -> None:
        """Up to the cut. A program whose own items cannot go on is given no more."""
        self._pipe = pipe
        try:
            while True:
                await self._changes.until(
                    lambda: self.is_at_cut or (self.has_items and not is_blocked())
                )
                if self.is_at_cut:
                    break
                await self._drained(pipe)
                await self._feed_next(pipe)
        finally:
            self._pipe = None

    def widen(self) -> None:
        """The program may be waiting on another input, for items that are held up behind these."""
        if (now := time.monotonic()) > self._moved_at + _STALL_SECONDS:
            self._moved_at = now
            for receiver in self.receivers:
                if receiver.has_items:
                    receiver.allow(2 * receiver.waiting_items + LEAST_WINDOW, WIDE_WINDOW_BYTES)

    async def _drained(self, pipe: InPipe) -> None:
        """The system tells only when a pipe is no longer full, so this has to look."""
        pause = _FIRST_PAUSE_SECONDS
        while 2 * pipe.unread_items() >= self._window():
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    async def _feed_next(self, pipe: InPipe) -> None:
        while not self.receivers[0].has_items:
            self.receivers.rotate(-1)
        receiver = self.receivers[0]
        self.receivers.rotate(-1)
        chunk, self._moved_at = receiver.take(), time.monotonic()
        self._recent.append((self._moved_at, chunk.items))
        self._recent_items += chunk.items
        sharers = sum(each is receiver or each.has_items for each in self.receivers)
        receiver.allow(max(self._window() // sharers, LEAST_WINDOW))
        await pipe.write(chunk)

    def _window(self) -> int:
        long_ago = time.monotonic() - _MEMORY_SECONDS
        while self._recent and self._recent[0][0] < long_ago:
            self._recent_items -= self._recent.popleft()[1]
        return LEAST_WINDOW + int(self._recent_items * _WINDOW_SECONDS / _MEMORY_SECONDS)
