"""A job that has ended, and its files."""

import hashlib
from base64 import b64decode
from typing import Any

from batchyard.sdk.connection import Connection, Json
from batchyard.sdk.downloads import RemoteFile, damaged
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.patience import patiently


class Record:
    """One of the API's objects, with its fields as attributes and as keys."""

    def __init__(self, connection: Connection, data: Json) -> None:
        self._connection = connection
        self.data = data

    def __getitem__(self, field: str) -> Any:
        return self.data[field]

    def __getattr__(self, field: str) -> Any:
        try:
            return self.__dict__["data"][field]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no field {field!r}") from None

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.data})


class Result(Record):
    """A job that succeeded or failed: ``name``, ``state``, ``params``, ``reason`` and so on."""

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self.state}>"

    @property
    def ok(self) -> bool:
        return bool(self.state == "succeeded")

    @property
    def outputs(self) -> list[str]:
        """The names that `read` takes."""
        return [file["name"] for file in self.files if file["kind"] == "output"]

    @property
    def stdout(self) -> str:
        return self._log("stdout")

    @property
    def stderr(self) -> str:
        return self._log("stderr")

    def read(self, name: str) -> bytes:
        for file in self.files:
            if file["kind"] == "output" and file["name"] == name:
                return self._content(file)
        raise BatchyardError(
            "not_found",
            f"Job “{self.name}” ({self.state}) has no output “{name}”. "
            f"Its outputs: {', '.join(self.outputs[:20]) or 'none'}.",
        )

    def read_text(self, name: str, encoding: str = "utf-8") -> str:
        return self.read(name).decode(encoding)

    def _log(self, kind: str) -> str:
        logs = (self._content(file) for file in self.files if file["kind"] == kind)
        return next(logs, b"").decode(errors="replace")

    def _content(self, file: Json) -> bytes:
        remote = remote_file(file)
        content = remote.content
        if content is None:
            content = patiently(lambda: b"".join(self._connection.blocks(remote.url)))
        if hashlib.sha256(content).hexdigest() != remote.sha256:
            raise damaged(file["name"])
        return content


def remote_file(file: Json) -> RemoteFile:
    content = None if file.get("content") is None else b64decode(file["content"])
    return RemoteFile(file["url"], file["size"], file["sha256"], content)
