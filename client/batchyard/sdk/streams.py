"""A stream of unknown length goes up by tus too, each stretch as soon as it has been read."""

import hashlib
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import BinaryIO

from batchyard.sdk.connection import BLOCK_BYTES, Connection
from batchyard.sdk.errors import BatchyardError, explaining_file_errors
from batchyard.sdk.patience import Patience, patiently
from batchyard.sdk.uploads import Tus

Stream = BinaryIO | Iterable[bytes]

STRETCH_BYTES = 16 * 1024 * 1024
BEAT_SECONDS = 15
"""With nothing to send, it still calls in, since the server gives up a sender that is silent."""


class Reader:
    """Reads ahead in a thread, by one stretch, so the stream's writer works while we send."""

    def __init__(self, stream: Stream) -> None:
        self._held = bytearray()
        self._ended = self._closed = False
        self._error: Exception | None = None
        self._changed = threading.Condition()
        # A daemon, since nothing can interrupt a read.
        threading.Thread(target=self._read, args=[stream], daemon=True).start()

    def take(self, linger: float) -> bytes | None:
        """What has been read, which is nothing after a quiet beat, and None after the end."""
        with self._changed:
            if self._changed.wait_for(lambda: self._held or self._ended, BEAT_SECONDS):
                self._changed.wait_for(lambda: self._is_full() or self._ended, linger)
            if self._error:
                with explaining_file_errors():
                    raise self._error
            stretch, self._held = bytes(self._held), bytearray()
            self._changed.notify_all()
            return None if self._ended and not stretch else stretch

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _is_full(self) -> bool:
        return len(self._held) >= STRETCH_BYTES

    def _read(self, stream: Stream) -> None:
        try:
            for block in _blocks(stream):
                with self._changed:
                    self._held += block
                    self._changed.notify_all()
                    self._changed.wait_for(lambda: self._closed or not self._is_full())
                    if self._closed:
                        return
        except Exception as error:
            self._error = error
        with self._changed:
            self._ended = True
            self._changed.notify_all()


def _blocks(stream: Stream) -> Iterator[bytes]:
    """A buffered file's ``read`` would wait for a whole block."""
    read = getattr(stream, "read1", None) or getattr(stream, "read", None)
    return iter(partial(read, BLOCK_BYTES), b"") if read else iter(stream)


class StreamUpload(Tus):
    def __init__(self, connection: Connection, url: str) -> None:
        super().__init__(connection, url)
        self._sent = 0

    def send(self, stream: Stream, on_sent: Callable[[int], object]) -> str:
        """Send it to its end, and return its SHA-256."""
        reader, digest, began = Reader(stream), hashlib.sha256(), time.monotonic()
        try:
            while (stretch := reader.take(_linger(time.monotonic() - began))) is not None:
                digest.update(stretch)
                self._send(stretch)
                on_sent(self._sent)
        finally:
            reader.close()
        if not self._sent:  # Most likely the program that was to write it has failed.
            raise BatchyardError("empty_stream", "The stream was empty, so nothing was broadcast.")
        patiently(lambda: self._patch(self._sent, b"", {"Upload-Length": str(self._sent)}))
        return digest.hexdigest()

    def _send(self, stretch: bytes) -> None:
        """It cannot be read again, so it is kept until the server has all of it."""
        start, patience = self._sent, Patience()
        while True:
            before = self._sent
            chunk = stretch[before - start :][: self._most_bytes]
            try:
                self._sent = self._patch(before, chunk)
            except BatchyardError as error:
                self._bear(error, len(chunk), patience)
                self._sent = self._head()
            if not start <= self._sent <= start + len(stretch):
                raise BatchyardError("stream_lost", "The server lost its place in the stream.")
            if self._sent == start + len(stretch):
                return
            if self._sent > before:
                patience.reset()


def _linger(age: float) -> float:
    """How long bytes wait for more. A trickle that lasts a day must not be a million requests."""
    return min(max(age / 100, 0.1), 10)
