"""Big files go up by tus 1.0, and carry on from where a cut or a killed run left them."""

import hashlib
import uuid
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import platformdirs
import requests

from batchyard.sdk.connection import Connection, is_from_proxy_for_size
from batchyard.sdk.errors import BatchyardError, Unreachable
from batchyard.sdk.local_files import LocalFile
from batchyard.sdk.patience import Patience, patiently

CHUNK_BYTES = 64_000_000
_LEAST_CHUNK_BYTES = 64_000
_GONE = (403, 404, 410)


@dataclass
class _Chunk:
    """A request body with a known length, read as it is sent."""

    file: LocalFile
    start: int
    most_bytes: int
    on_sent: Callable[[int], object]

    def __len__(self) -> int:
        return min(self.most_bytes, self.file.size - self.start)

    def __iter__(self) -> Iterator[bytes]:
        position = self.start
        for block in self.file.blocks(self.start, len(self)):
            yield block
            position += len(block)
            self.on_sent(position)


class Tus:
    """The requests about the upload at ``url``."""

    def __init__(self, connection: Connection, url: str = "") -> None:
        self._connection = connection
        self._most_bytes = CHUNK_BYTES
        self.url = url

    def _head(self) -> int:
        return self._offset(patiently(lambda: self._request("HEAD", self.url)))

    def _patch(self, start: int, chunk: _Chunk | bytes, more: dict[str, str] | None = None) -> int:
        headers = {"Upload-Offset": str(start), "Content-Type": "application/offset+octet-stream"}
        return self._offset(self._request("PATCH", self.url, headers | (more or {}), data=chunk))

    def _bear(self, error: BatchyardError, size: int, patience: Patience) -> None:
        """Raise the error of a chunk of this size, unless it is worth going on."""
        if is_from_proxy_for_size(error) and size > _LEAST_CHUNK_BYTES:
            self._most_bytes = size // 2
        # After a cut, the server may still be storing the chunk that we gave up on.
        elif isinstance(error, Unreachable) or error.status in (409, 423):
            patience.bear(error)
        else:
            raise error

    def _offset(self, response: requests.Response) -> int:
        offset = response.headers.get("Upload-Offset", "")
        if not offset.isdecimal():
            raise self._connection.strange(response)
        return int(offset)

    def _request(
        self, method: str, target: str, headers: dict[str, str] | None = None, **options: Any
    ) -> requests.Response:
        headers = {"Tus-Resumable": "1.0.0", **(headers or {})}
        return self._connection.request(method, target, headers=headers, **options)


class Upload(Tus):
    """One file's upload, whose address is remembered in the user's cache folder."""

    def __init__(self, connection: Connection, file: LocalFile) -> None:
        super().__init__(connection)
        self.file = file
        with suppress(OSError, ValueError):
            self.url = self._note().read_text(encoding="utf-8")

    def received(self) -> int | None:
        """How many bytes the server has, or None if it knows of no such upload."""
        if not self.url:
            return None
        try:
            return self._head()
        except BatchyardError as error:
            if error.status not in _GONE:
                raise
        self.forget()
        return None

    def send(self, on_sent: Callable[[int], object]) -> None:
        offset, patience = self._resume(), Patience()
        while offset < self.file.size:
            before, chunk = offset, _Chunk(self.file, offset, self._most_bytes, on_sent)
            try:
                offset = self._patch(offset, chunk)
            except BatchyardError as error:
                if error.code == "checksum_mismatch":
                    self.terminate()
                    raise self.file.changed() from error
                self._bear(error, len(chunk), patience)
                offset = self._resume()
            if offset > before:
                patience.reset()

    def terminate(self) -> None:
        """Give the quota back. If that fails, the server does it when the upload expires."""
        if self.url:
            with suppress(BatchyardError):
                self._request("DELETE", self.url)
        self.forget()

    def forget(self) -> None:
        self.url = ""
        with suppress(OSError):
            self._note().unlink()

    def _resume(self) -> int:
        offset = self.received()
        if offset is None:
            self._create()
        return offset or 0

    def _create(self) -> None:
        labels = {"filename": self.file.name, "sha256": self.file.sha256}
        headers = {
            "Idempotency-Key": str(uuid.uuid4()),
            "Upload-Length": str(self.file.size),
            "Upload-Metadata": ",".join(
                f"{key} {b64encode(value.encode(errors='replace')).decode()}"
                for key, value in labels.items()
            ),
        }
        response = patiently(lambda: self._request("POST", "uploads/", headers))
        if "Location" not in response.headers:
            raise self._connection.strange(response)
        self.url = self._connection.address(urljoin(response.url, response.headers["Location"]))
        with suppress(OSError):  # Without a cache folder, only resuming in a later run is lost.
            self._note().parent.mkdir(parents=True, exist_ok=True)
            self._note().write_text(self.url, encoding="utf-8")

    def _note(self) -> Path:
        key = hashlib.sha256(f"{self._connection.url} {self.file.sha256}".encode()).hexdigest()
        return platformdirs.user_cache_path("batchyard", appauthor=False) / "uploads" / key
