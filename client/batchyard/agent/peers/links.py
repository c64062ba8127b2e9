"""A connection between two hosts, and the frames that it carries.

A frame is its kind in one byte, a length in four, and that many bytes. The host that connects
starts with its grant. One that has nothing to send beats, so silence means that it is gone.
"""

import socket
import struct
import time
from contextlib import suppress
from enum import IntEnum
from typing import TypeVar

import msgspec

from batchyard.relays import PeerFault, PeerSource

T = TypeVar("T")

BEAT_SECONDS = 1.0
SILENT_SECONDS = 8.0
CONNECT_SECONDS = 3.0
MAX_FRAME_BYTES = 1024 * 1024
_UNSENT_BYTES = 128 * 1024
_TCP_INFO = struct.Struct("=16xI80xI")  # tcpi_snd_mss and tcpi_total_retrans.
HEADER = struct.Struct("!BI")


class Kind(IntEnum):
    GRANT = 1
    REFUSED = 2  # With the reason, for the log.
    BEAT = 3
    GET = 4  # With the offset to start from.
    DATA = 5
    END = 6  # The sender has checked all that it sent.
    AGAIN = 7  # The sender's copy failed its check, and it is getting another.
    ABORT = 8  # The sender no longer wants the file.
    REPORT = 9
    PASSED = 10  # The report has reached the server.
    ITEMS = 11  # These three are of an edge of a pipeline: see `stages.channels`.
    CUT = 12
    CREDIT = 13


class Broken(Exception):
    """The other host is of no more use. The message is for the log."""

    def __init__(self, fault: PeerFault, message: str) -> None:
        super().__init__(message)
        self.fault = fault


class Link:
    """Whatever goes wrong on it is `Broken`, so an `OSError` nearby is the disk's."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self.deadline: float | None = None
        """By when all must have come, however it trickles."""
        with suppress(OSError):  # It has been reset already, which its first use will show.
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @classmethod
    def to(cls, source: PeerSource, own_ip: str) -> "Link":
        address = (source.ip, source.port)
        try:
            link = cls(socket.create_connection(address, CONNECT_SECONDS, (own_ip, 0)))
        except OSError as error:
            raise Broken(PeerFault.UNREACHABLE, error.strerror or "It does not answer") from error
        try:
            link.say(Kind.GRANT, source.grant)
        except Broken:
            link.close()
            raise
        return link

    def send(self, kind: Kind, payload: bytes = b"", patience: float | None = None) -> None:
        self._socket.settimeout(patience or SILENT_SECONDS)
        rest = memoryview(HEADER.pack(kind, len(payload)) + payload)
        try:
            while rest:  # `sendall` would time the whole, and take a slow peer for a dead one.
                rest = rest[self._socket.send(rest) :]
        except OSError as error:
            raise _broken_by(error) from None

    def say(self, kind: Kind, message: object) -> None:
        self.send(kind, msgspec.json.encode(message))

    def receive(self, most: int = MAX_FRAME_BYTES) -> tuple[int, memoryview]:
        kind, length = HEADER.unpack(self._read(HEADER.size))
        if length > most:
            raise _garbled()
        payload = self._read(length)
        if kind == Kind.REFUSED:
            raise Broken(PeerFault.REFUSED, f"It refuses: {decode(payload, str)[:200]!r}")
        return kind, payload

    def expect(self, kind: Kind, shape: type[T], most: int = MAX_FRAME_BYTES) -> T:
        found, payload = self.receive(most)
        if found != kind:
            raise _garbled()
        return decode(payload, shape)

    def refuse(self, why: str) -> None:
        self.say(Kind.REFUSED, why)
        # To close with bytes unread would reset the connection, and could lose the reason.
        self.deadline = time.monotonic() + BEAT_SECONDS
        with suppress(Broken):
            self._read(MAX_FRAME_BYTES)

    def keep_queue_short(self) -> None:
        """Have `send` wait until the network takes the bytes. The system would queue megabytes."""
        with suppress(OSError, AttributeError):
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)

    def resent_bytes(self) -> int:
        """What was lost on the way, and sent again. Only Linux tells."""
        with suppress(OSError, AttributeError, struct.error):
            info = self._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            segment_bytes, segments = _TCP_INFO.unpack(info)
            return int(segment_bytes * segments)
        return 0

    def take_over(self) -> "Link":
        """The same connection, which closing this link no longer closes."""
        return Link(self.detach())

    def detach(self) -> socket.socket:
        return socket.socket(fileno=self._socket.detach())

    def close(self) -> None:
        self._socket.close()

    def _read(self, count: int) -> memoryview:
        rest = whole = memoryview(bytearray(count))
        try:
            self._socket.settimeout(SILENT_SECONDS)
            while rest:
                if self.deadline:
                    self._socket.settimeout(max(self.deadline - time.monotonic(), 1e-3))
                if not (length := self._socket.recv_into(rest)):
                    raise Broken(PeerFault.CLOSED, "It closed the connection")
                rest = rest[length:]
        except OSError as error:
            raise _broken_by(error) from None
        return whole


def decode(payload: memoryview, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(payload, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise _garbled() from None


def _garbled() -> Broken:
    return Broken(PeerFault.REFUSED, "It does not answer like an agent")


def _broken_by(error: OSError) -> Broken:
    if isinstance(error, TimeoutError):
        return Broken(PeerFault.SILENT, "It has gone silent")
    return Broken(PeerFault.CLOSED, error.strerror or repr(error))
