"""Bytes that have arrived and been checksummed, and are not yet stored."""

import hashlib
import io
import os
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

from batchyard.wire import INLINE_BYTES
from scheduler.files import disk, storage
from scheduler.files.models import BLOCK


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    while block := file.read(BLOCK):
        yield block


def _abandon(file: BinaryIO) -> None:
    with disk.unless_full():  # Closing tries once more to write what a full disk refused.
        file.close()


class Checksums:
    """SHA-256 names the content, BOINC needs MD5, and zips need CRC-32."""

    def __init__(self, chunks: Iterable[bytes] = ()) -> None:
        self.size = self.crc32 = 0
        self._sha256 = hashlib.sha256()
        self._md5 = hashlib.md5(usedforsecurity=False)
        for chunk in chunks:
            self.update(chunk)

    def update(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.crc32 = zlib.crc32(chunk, self.crc32)
        self._sha256.update(chunk)
        self._md5.update(chunk)

    def fields(self) -> dict[str, Any]:
        sha256, md5 = self._sha256.hexdigest(), self._md5.hexdigest()
        return {"size": self.size, "sha256": sha256, "md5": md5, "crc32": self.crc32}


@dataclass(frozen=True, slots=True)
class Staged:
    """A big file is all of ``path``. A small one may be a stretch of it, from ``offset``."""

    size: int
    sha256: str
    md5: str
    crc32: int
    path: Path
    offset: int = 0

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(path=path, **Checksums(blocks(file)).fields())

    def open(self) -> BinaryIO:
        if self.size >= INLINE_BYTES:
            return self.path.open("rb")
        with self.path.open("rb") as file:
            return io.BytesIO(os.pread(file.fileno(), self.size, self.offset))

    def store(self) -> dict[str, Any]:
        """Store a big file, and return the fields of a `Content` for these bytes."""
        fields = {"size": self.size, "sha256": self.sha256, "md5": self.md5, "crc32": self.crc32}
        if self.size < INLINE_BYTES:
            return fields | {"data": self.open().read()}
        storage.store(self.path, self.sha256)
        return fields | {"blob_id": self.sha256}


class Staging(ExitStack):
    """A scratch folder that takes files one at a time, and goes when the ``with`` block ends.

    Small files share one spool, so 70,000 of them cost neither memory nor handles.
    """

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, Staged] = {}
        self._big: BinaryIO | None = None
        self._begin()
        self.callback(self._begin)

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(disk.scratch_folder()))

    @cached_property
    def _spool(self) -> tuple[Path, BinaryIO]:
        path = self.folder / "small-files"
        spool = path.open("wb")
        self.callback(_abandon, spool)
        return path, spool

    def _begin(self) -> None:
        if self._big:
            _abandon(self._big)
        self._checksums, self._head, self._big = Checksums(), b"", None

    def write(self, chunk: bytes) -> None:
        """Add to the current file."""
        self._checksums.update(chunk)
        if self._checksums.size < INLINE_BYTES:
            self._head += chunk
            return
        if not self._big:
            self._big = (self.folder / uuid.uuid4().hex).open("wb")
            self._big.write(self._head)
        self._big.write(chunk)

    def finish(self) -> Staged:
        """End the current file."""
        if self._big:
            self._big.close()
            staged = Staged(path=Path(self._big.name), **self._checksums.fields())
        else:
            path, spool = self._spool
            staged = Staged(path=path, offset=spool.tell(), **self._checksums.fields())
            spool.write(self._head)
            spool.flush()
        self._begin()
        return self.files.setdefault(staged.sha256, staged)

    def add(self, chunks: Iterable[bytes]) -> Staged:
        self._begin()
        for chunk in chunks:
            self.write(chunk)
        return self.finish()

    def add_path(self, path: Path) -> Staged:
        """Take a copy, so that whoever made the file cannot change what is stored."""
        with path.open("rb") as file:
            return self.add(blocks(file))
