"""The two ends of an edge, in the frames of `links`.

The sender may be only a *window* ahead of what the receiver has taken. So both ends can always
read and beat, however long a program holds things up, and silence means that the other is gone.
"""

import asyncio
import socket
import struct
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from batchyard.agent.peers import links
from batchyard.agent.peers.links import HEADER, Broken, Kind
from batchyard.agent.stages.waiting import Changes
from batchyard.stages import MAX_ITEM_BYTES, Flow

LEAST_WINDOW = 2
WINDOW_BYTES = 4 * 1024 * 1024
WIDE_WINDOW_BYTES = 32 * 1024 * 1024
_CHUNKS_IN_A_WINDOW = 4
_MAX_FRAME_BYTES = MAX_ITEM_BYTES + 1024 * 1024
_FIRST_WORD_SECONDS = 30
"""The other host may not have heard of the run yet."""
_NUMBER = struct.Struct("!Q")
_CREDIT = struct.Struct("!4Q")  # The items and bytes taken so far, then the window in both.
_GARBLED = "It does not answer like an agent"
_TOO_MUCH = "It sends more than it may"


class Chunk(NamedTuple):
    items: int
    data: memoryview


class Cut(NamedTuple):
    """The end of the edge is a cut too, with no ``save``."""

    save: int = 0


class Channel(asyncio.Protocol):
    def __init__(self, edge: int, changes: Changes) -> None:
        self.edge = edge
        self.fault = ""
        """Why it is cut off. It then stands still, as does whatever depends on it."""
        self.is_over = False
        """Whether its end is known to have reached the receiver."""
        self._changes = changes
        self._transport: asyncio.WriteTransport | None = None
        self._is_closed = False
        self._unsent: list[bytes] = []
        self._unread = bytearray()
        self._heard_at = self._arriving_seconds = 0.0
        self._patience: float = _FIRST_WORD_SECONDS

    async def carry(self, connect: Callable[[], Awaitable[socket.socket]]) -> None:
        try:
            connection = await connect()
        except Broken as error:
            return self._break(str(error))
        try:
            await asyncio.get_running_loop().create_connection(lambda: self, sock=connection)
            while not self._is_closed:
                self._send(Kind.BEAT)
                await asyncio.sleep(links.BEAT_SECONDS)
                # Not by the clock: after a stall of its own, this host has yet to read what came.
                self._patience -= links.BEAT_SECONDS
                if self._patience < 0:
                    self._break("It has gone silent")
        except OSError as error:
            self._break(error.strerror or repr(error))
        finally:
            self._transport.abort() if self._transport else connection.close()
        return None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        self._transport = transport
        while self._unsent:
            self._write(self._unsent.pop(0))

    def connection_lost(self, error: Exception | None) -> None:
        self._break("It closed the connection")

    def data_received(self, data: bytes) -> None:
        now, unread = time.monotonic(), self._unread
        self._arriving_seconds += now - self._heard_at if unread else 0
        self._heard_at, self._patience = now, links.SILENT_SECONDS
        unread += data
        while len(unread) >= HEADER.size and not self.fault:
            kind, length = HEADER.unpack_from(unread)
            if length > _MAX_FRAME_BYTES:
                return self._break(_GARBLED)
            if len(unread) < (end := HEADER.size + length):
                break
            payload = memoryview(unread[HEADER.size : end])
            del unread[:end]
            try:
                self._hear(kind, payload)
            except struct.error:
                self._break(_GARBLED)
        return self._changes.note()

    def _hear(self, kind: int, payload: memoryview) -> None:
        """A kind that is not known is passed over, as a beat is."""

    def _send(self, kind: Kind, *parts: bytes) -> None:
        self._write(b"".join([HEADER.pack(kind, sum(map(len, parts))), *parts]))

    def _write(self, frame: bytes) -> None:
        if not self._transport:
            self._unsent.append(frame)
        elif not self._transport.is_closing():
            self._transport.write(frame)

    def _break(self, why: str) -> None:
        self._is_closed = True
        if not (self.fault or self.is_over):
            self.fault = why
            self._changes.note()


class Sender(Channel):
    def __init__(self, edge: int, changes: Changes) -> None:
        super().__init__(edge, changes)
        self._items = self._bytes = self._items_taken = self._bytes_taken = 0
        self._window, self._window_bytes = LEAST_WINDOW, WINDOW_BYTES
        self._has_ended = False

    @property
    def flow(self) -> Flow:
        return Flow(self.edge, self._items, self._bytes)

    @property
    def room(self) -> int:
        """How many items the next chunk may have."""
        unsent = self._transport.get_write_buffer_size() if self._transport else 0
        has_room = (
            self._items - self._items_taken < self._window
            and self._bytes - self._bytes_taken < self._window_bytes
            and unsent < WIDE_WINDOW_BYTES  # Whatever the receiver says that it has taken.
        )
        return max(self._window // _CHUNKS_IN_A_WINDOW, 1) if has_room and not self.fault else 0

    def send(self, items: int, data: bytes) -> None:
        self._items, self._bytes = self._items + items, self._bytes + len(data)
        self._send(Kind.ITEMS, _NUMBER.pack(items), data)

    def cut(self, save: int) -> None:
        self._send(Kind.CUT, _NUMBER.pack(save))

    def end(self) -> None:
        self._has_ended = True
        self._send(Kind.END)

    def _hear(self, kind: int, payload: memoryview) -> None:
        if kind == Kind.CREDIT:
            self._items_taken, self._bytes_taken, self._window, most = _CREDIT.unpack(payload)
            self._window_bytes = min(most, WIDE_WINDOW_BYTES)
        elif kind == Kind.END and self._has_ended:
            self.is_over = self._is_closed = True
        elif kind == Kind.END:
            self._break(_GARBLED)


class Receiver(Channel):
    def __init__(self, edge: int, changes: Changes) -> None:
        super().__init__(edge, changes)
        self.waiting_items = self.waiting_bytes = 0
        self._queue: deque[Chunk | Cut] = deque()
        self._items = self._bytes = 0
        self._allowed_items = LEAST_WINDOW
        self._has_cut = False

    @property
    def flow(self) -> Flow:
        return Flow(self.edge, self._items, self._bytes, self._arriving_seconds)

    @property
    def has_items(self) -> bool:
        return bool(self._queue) and isinstance(self._queue[0], Chunk)

    @property
    def is_at_cut(self) -> bool:
        return bool(self._queue) and isinstance(self._queue[0], Cut)

    def take(self) -> Chunk:
        chunk = self._queue.popleft()
        assert isinstance(chunk, Chunk)
        self._items += chunk.items
        self._bytes += len(chunk.data)
        self.waiting_items -= chunk.items
        self.waiting_bytes -= len(chunk.data)
        return chunk

    def pass_cut(self) -> int:
        """The number of its save. The end stays where it is, and has 0."""
        cut = self._queue[0]
        assert isinstance(cut, Cut)
        if cut.save:
            self._queue.popleft()
            self._has_cut = False
        return cut.save

    def allow(self, window: int, window_bytes: int = WINDOW_BYTES) -> None:
        self._allowed_items = max(self._allowed_items, self._items + window)
        if not self.is_over:
            self._send(Kind.CREDIT, _CREDIT.pack(self._items, self._bytes, window, window_bytes))

    def _hear(self, kind: int, payload: memoryview) -> None:
        if self.is_over:
            return
        if kind == Kind.ITEMS:
            [items] = _NUMBER.unpack_from(payload)
            self._add(Chunk(items, payload[_NUMBER.size :]))
        elif kind == Kind.CUT and self._has_cut:  # No save begins before the last one is passed.
            self._break(_TOO_MUCH)
        elif kind == Kind.CUT:
            self._queue.append(Cut(*_NUMBER.unpack(payload)))
            self._has_cut = True
        elif kind == Kind.END:
            self._queue.append(Cut())
            self._send(Kind.END)  # The sender hangs up, once it has heard this.
            self.is_over = True

    def _add(self, chunk: Chunk) -> None:
        is_allowed = self._items + self.waiting_items < self._allowed_items
        if not 0 < chunk.items <= len(chunk.data):
            self._break(_GARBLED)
        elif not is_allowed or self.waiting_bytes >= WIDE_WINDOW_BYTES:
            self._break(_TOO_MUCH)
        else:
            self._queue.append(chunk)
            self.waiting_items += chunk.items
            self.waiting_bytes += len(chunk.data)
