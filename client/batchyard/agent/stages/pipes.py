"""The pipes of one start of a program.

The agent holds both ends of each. So a program may open a named one late, twice or never, and
nothing that becomes of its neighbours reaches it as a SIGPIPE or as the end of its input.
"""

import asyncio
import fcntl
import os
import sys
import termios
from collections import deque
from contextlib import suppress
from pathlib import Path

from batchyard.agent.stages.channels import Chunk
from batchyard.agent.stages.framing import Splitter
from batchyard.wire import Port

PIPE_BYTES = 256 * 1024
_FEW_BYTES = 16 * 1024
_GATHER_SECONDS = 0.002
"""After a read of few bytes. To wake for each line would cost more than most programs do."""
_KNOCK_SECONDS = 0.02


class Pipe:
    """``path`` is a named pipe's other name, out of the program's reach."""

    def __init__(self, port: Port, path: Path | None) -> None:
        self.port, self.path = port, path
        if path:
            os.mkfifo(path)
            self.reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            self.writer = os.open(path, os.O_WRONLY)
        else:
            self.reader, self.writer = os.pipe()
        self._open = {self.reader, self.writer}
        with suppress(AttributeError, OSError):  # Only Linux can, and only so often.
            fcntl.fcntl(self.writer, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def close(self) -> None:
        while self._open:
            os.close(self._open.pop())
        if self.path:
            self.path.unlink(missing_ok=True)


class InPipe(Pipe):
    def __init__(self, port: Port, path: Path | None) -> None:
        super().__init__(port, path)
        os.set_blocking(self.writer, False)
        self._chunks: deque[tuple[int, int]] = deque()  # Where each ends, and its items.
        self._promised = self._written = self._items = 0

    def unread_items(self) -> int:
        """Those of the chunks that the program has not read to their end."""
        unread = int.from_bytes(fcntl.ioctl(self.reader, termios.FIONREAD, bytes(4)), sys.byteorder)
        while self._chunks and self._chunks[0][0] <= self._written - unread:
            self._items -= self._chunks.popleft()[1]
        return self._items

    async def write(self, chunk: Chunk) -> None:
        self._promised += len(rest := chunk.data)
        self._items += chunk.items
        self._chunks.append((self._promised, chunk.items))
        while rest:
            try:
                count = os.write(self.writer, rest)
            except BlockingIOError:
                await self._room()
            else:
                self._written, rest = self._written + count, rest[count:]

    async def end(self) -> None:
        """To open a named pipe is to wait for a writer, so one comes and goes until cancelled."""
        self._open.remove(self.writer)
        os.close(self.writer)
        while self.path:
            await asyncio.sleep(_KNOCK_SECONDS)
            with suppress(PermissionError):  # The program has shut itself out too.
                os.close(os.open(self.path, os.O_WRONLY | os.O_NONBLOCK))

    async def _room(self) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        loop.add_writer(self.writer, ready.set)
        try:
            await ready.wait()
        finally:
            loop.remove_writer(self.writer)


class OutPipe(Pipe):
    def __init__(self, port: Port, path: Path | None) -> None:
        super().__init__(port, path)
        os.set_blocking(self.reader, False)
        self._splitter = Splitter(port)
        self._ready = asyncio.Event()
        self._pause = 0.0
        self._has_ended = self._keeps_rest = False

    def end(self, *, keep_rest: bool) -> None:
        """The program has ended. If it was stopped, what it wrote of a last item is no item."""
        self._has_ended, self._keeps_rest = True, keep_rest
        self._ready.set()

    async def read(self) -> list[bytes]:
        """The next items, or none once there will be no more."""
        while data := await self._read():
            if items := self._splitter.split(data):
                return items
        return self._splitter.finish() if self._keeps_rest else []

    async def _read(self) -> bytes:
        await asyncio.sleep(self._pause)
        while True:
            with suppress(BlockingIOError):
                data = os.read(self.reader, PIPE_BYTES)
                self._pause = _GATHER_SECONDS if len(data) < _FEW_BYTES else 0
                return data
            if self._has_ended:
                return b""
            await self._more()

    async def _more(self) -> None:
        loop = asyncio.get_running_loop()
        self._ready.clear()
        loop.add_reader(self.reader, self._ready.set)
        try:
            await self._ready.wait()
        finally:
            loop.remove_reader(self.reader)
