"""Dividing what a program writes into items."""

import io
import struct

from batchyard.agent.errors import Failed
from batchyard.stages import MAX_ITEM_BYTES
from batchyard.wire import Framing, Outcome, Port

_LENGTH = struct.Struct("!I")
_LIMIT = f"an item can have at most {MAX_ITEM_BYTES // 2**20} MiB"


def bad_items(sentence: str) -> Failed:
    return Failed(Outcome.BAD_ITEMS, sentence)


def name_of(port: Port, standard: str) -> str:
    return f"the pipe {port.pipe}" if port.pipe else f"standard {standard}"


class Splitter:
    def __init__(self, port: Port) -> None:
        self._port = port
        self._name = name_of(port, "output")
        self._rest = bytearray()

    def split(self, data: bytes) -> list[bytes]:
        """The items that ``data`` completes."""
        if self._port.framing is Framing.LINES:
            return self._lines(data)
        self._rest += data
        ends = self._ends_by_length() if self._port.framing is Framing.SIZED else self._even_ends()
        whole = self._take(ends[-1]) if ends else b""
        return [whole[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def finish(self) -> list[bytes]:
        """A last line is given its newline, or it would run into the next item."""
        if not self._rest or self._port.framing is Framing.LINES:
            return self.split(b"\n" if self._rest else b"")
        raise bad_items(
            f"The program ended {len(self._rest):,} bytes into an item on {self._name}. "
            "Write whole items, of the kind that “items” states, and nothing else there."
        )

    def _lines(self, data: bytes) -> list[bytes]:
        if len(self._rest) + (data.find(b"\n") + 1 or len(data)) > MAX_ITEM_BYTES:
            raise bad_items(
                f"A line on {self._name} is too long: {_LIMIT}. "
                "If the program does not write lines, state what it writes under “items”."
            )
        end = len(self._rest) + data.rfind(b"\n") + 1 if b"\n" in data else 0
        self._rest += data
        return io.BytesIO(self._take(end)).readlines()

    def _even_ends(self) -> list[int]:
        return list(range(self._port.item_bytes, len(self._rest) + 1, self._port.item_bytes))

    def _ends_by_length(self) -> list[int]:
        ends, end, size = [], 0, len(self._rest)
        while end + _LENGTH.size <= size:
            [length] = _LENGTH.unpack_from(self._rest, end)
            if length > MAX_ITEM_BYTES:
                raise bad_items(
                    f"An item on {self._name} begins with a length of {length:,} bytes, and "
                    f"{_LIMIT}. Write the length in four bytes, highest first, and no text there."
                )
            if (end := end + _LENGTH.size + length) <= size:
                ends.append(end)
        return ends

    def _take(self, count: int) -> bytes:
        taken = bytes(memoryview(self._rest)[:count])
        del self._rest[:count]
        return taken
