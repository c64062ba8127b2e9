"""Fetching one input, through lost connections and server restarts."""

import hashlib
import time
from pathlib import Path

from batchyard.agent.attempt import Attempt
from batchyard.agent.errors import Abandoned, Failed, Refused, Unavailable
from batchyard.agent.server import Server, backoff
from batchyard.wire import InputFile, Outcome

_PATIENCE_SECONDS = 300


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(server: Server, attempt: Attempt, file: InputFile, part: Path) -> None:
    """Complete ``part``, which may hold the start of the file already, and verify it."""
    for direct in (True, False):  # The part that was resumed may be at fault, or the way to S3.
        part.touch()
        _complete(server, attempt, file, part, direct)
        if sha256_of(part) == file.sha256:
            return
        part.unlink()
    raise Failed(Outcome.HOST_ERROR, f"{file.name} does not match its SHA-256 when downloaded")


def _complete(server: Server, attempt: Attempt, file: InputFile, part: Path, direct: bool) -> None:
    most, progressed, pauses = 0, time.monotonic(), backoff(longest=10)
    while part.stat().st_size < file.size:
        try:
            return _append(server, attempt, file, part, direct)
        except Unavailable as error:
            if (size := part.stat().st_size) > most:
                most, progressed, pauses = size, time.monotonic(), backoff(longest=10)
            if isinstance(error, Refused) or time.monotonic() - progressed > _PATIENCE_SECONDS:
                raise Failed(Outcome.HOST_ERROR, f"Cannot download {file.name}. {error}") from None
        if attempt.cancelled.wait(next(pauses)):
            raise Abandoned
    return None


def _append(server: Server, attempt: Attempt, file: InputFile, part: Path, direct: bool) -> None:
    with (
        server.download(attempt.id, file.sha256, part.stat().st_size, direct) as (offset, chunks),
        part.open("ab" if offset else "wb") as stream,
    ):
        for chunk in chunks:
            if attempt.cancelled.is_set():
                raise Abandoned
            stream.write(chunk)
