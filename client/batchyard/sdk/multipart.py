"""A submission as a multipart body that is read from disk as it is sent."""

import hashlib
import secrets
from collections.abc import Callable, Iterator, Sequence

from batchyard.sdk.connection import BLOCK_BYTES
from batchyard.sdk.local_files import LocalFile


class Multipart:
    """The field ``batch`` and a ``content`` part per file.

    requests would build the whole body in memory. This one has a length, which the server needs,
    holds one file open at a time, and can be sent again.
    """

    def __init__(
        self, batch: bytes, files: Sequence[LocalFile], on_sent: Callable[[int], object]
    ) -> None:
        self._boundary = secrets.token_hex(16)
        self._files = files
        self._on_sent = on_sent
        self._start = (
            f'--{self._boundary}\r\nContent-Disposition: form-data; name="batch"\r\n\r\n'.encode()
            + batch
        )
        self._end = f"\r\n--{self._boundary}--\r\n".encode()
        self.content_type = f"multipart/form-data; boundary={self._boundary}"

    def __len__(self) -> int:
        parts = sum(len(self._heading(file)) + file.size for file in self._files)
        return len(self._start) + parts + len(self._end)

    def __iter__(self) -> Iterator[bytes]:
        # Small files are joined, or each would cost two packets.
        block, sent = bytearray(), 0
        for piece in self._pieces():
            block += piece
            if len(block) >= BLOCK_BYTES:
                yield bytes(block)
                sent += len(block)
                self._on_sent(sent)
                block.clear()
        yield bytes(block)

    def _pieces(self) -> Iterator[bytes]:
        # In blocks like the rest, because the socket's time limit is for each write.
        for start in range(0, len(self._start), BLOCK_BYTES):
            yield self._start[start : start + BLOCK_BYTES]
        for file in self._files:
            yield self._heading(file)
            digest = hashlib.sha256()
            for block in file.blocks():
                digest.update(block)
                yield block
            if digest.hexdigest() != file.sha256:
                raise file.changed()
        yield self._end

    def _heading(self, file: LocalFile) -> bytes:
        return (
            f"\r\n--{self._boundary}\r\n"
            f'Content-Disposition: form-data; name="content"; filename="{file.sha256}"\r\n'
            "Content-Type: application/octet-stream\r\n\r\n"
        ).encode()
