"""Broadcasts: files that the hosts of a pool fetch ahead of the jobs that will read them."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from batchyard.sdk import local_files, progress
from batchyard.sdk.connection import Connection, Json, segment
from batchyard.sdk.draft import PathLike
from batchyard.sdk.errors import BatchyardError, WaitTimeout, explaining_file_errors
from batchyard.sdk.following import deadline_in
from batchyard.sdk.patience import patiently, pauses
from batchyard.sdk.streams import Stream, StreamUpload
from batchyard.sdk.submission import by_hash
from batchyard.sdk.uploads import Upload

_REMOVAL_SECONDS = 2
"""The request that failed may have spoiled the connection, so a removal gets more than one try."""


class Broadcast:
    """``data`` is the API's object, as it was last read."""

    def __init__(self, connection: Connection, data: Json) -> None:
        self._connection = connection
        self.data = data
        self.id: int = data["id"]
        self._route = f"broadcasts/{segment(self.id)}/"

    def __repr__(self) -> str:
        return f"<Broadcast {self.id} {self.data['name']!r}>"

    @property
    def file(self) -> Json:
        """For a batch's ``files``. It needs no copy on this computer."""
        return {key: self.data[key] for key in ("name", "sha256", "executable")}

    @property
    def ok(self) -> bool:
        """Some host has it, and none has failed. Those that are away fetch it on their return."""
        return bool(self.data["hosts"]["ready"]) and not self.data["hosts"]["failed"]

    def refresh(self) -> Self:
        self.data = patiently(partial(self._connection.json, "GET", self._route, expect="id"))
        return self

    def hosts(self) -> list[Json]:
        """How far each has got."""
        return list(self._connection.items(f"{self._route}hosts/"))

    def relays(self) -> list[Json]:
        """How it has passed from host to host, as for a batch."""
        return self._connection.json("GET", f"{self._route}relays/", expect="files")["files"]

    def wait(
        self, timeout: float | None = None, on_update: Callable[[Self], object] | None = None
    ) -> Self:
        """Until no host that is online is still fetching it."""
        deadline, waits = deadline_in(timeout), pauses()
        while not self.refresh().data["done"]:
            if on_update:
                on_update(self)
            if time.monotonic() >= deadline:
                raise WaitTimeout("timeout", f"Broadcast {self.id} is still under way.")
            time.sleep(min(next(waits), 0.5))
        return self

    def remove(self) -> None:
        """Stop it, and free its quota. Whole copies stay in the hosts' caches."""
        self._connection.request("DELETE", self._route)


def start(connection: Connection, source: PathLike | Stream, keys: Json) -> Broadcast:
    keys = {key: value for key, value in keys.items() if value is not None}
    if isinstance(source, bytes):
        source = [source]
    if not isinstance(source, str | os.PathLike):
        return _of_stream(connection, source, {"name": "stream"} | keys)
    with explaining_file_errors():
        path = local_files.locate(os.fspath(source), Path.cwd())
        if path.is_fifo():
            with path.open("rb", buffering=0) as pipe:
                return _of_stream(connection, pipe, {"name": path.name} | keys)
        if path.is_dir():
            advice = "Broadcast its big files one by one, or pack it."
            raise BatchyardError("local_file", f"“{source}” is a folder. {advice}")
        return _of_file(connection, local_files.one_file(os.fspath(source), Path.cwd()), keys)


def _create(connection: Connection, keys: Json) -> Broadcast:
    return Broadcast(connection, connection.json("POST", "broadcasts/", expect="hosts", json=keys))


def _of_file(connection: Connection, file: local_files.LocalFile, keys: Json) -> Broadcast:
    """It asks first, so a mistake costs no upload, and nor does a file that the server has."""
    by_hash([file])
    keys = {"name": file.path.name, "executable": file.executable} | keys | {"sha256": file.sha256}
    upload = Upload(connection, file)
    try:
        broadcast = _create(connection, keys)
    except BatchyardError as error:
        if error.code != "missing_file":
            raise
        with progress.bar("Uploading", file.size) as bar:
            upload.send(partial(progress.move, bar))
        broadcast = patiently(partial(_create, connection, keys))
    upload.terminate()  # The broadcast holds the file now.
    return broadcast


def _of_stream(connection: Connection, stream: Stream, keys: Json) -> Broadcast:
    broadcast = _create(connection, keys)
    try:
        with progress.bar("Sending", None) as bar:
            upload = StreamUpload(connection, broadcast.data["upload"])
            sha256 = upload.send(stream, partial(progress.move, bar))
        if broadcast.refresh().data["sha256"] != sha256:
            detail = "The stream was damaged on its way to the server. Send it again."
            raise BatchyardError("checksum_mismatch", detail)
    except BaseException:  # Ctrl-C too. No host may take a part for the whole.
        with suppress(BatchyardError):  # Failing this, the server notices the silence.
            patiently(broadcast.remove, _REMOVAL_SECONDS)
        raise
    return broadcast
