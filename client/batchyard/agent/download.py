"""Fetching one file from the server, through lost connections and its restarts."""

import hashlib
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from batchyard.agent.errors import Abandoned, Failed, Refused, Unavailable
from batchyard.agent.origin import Extent, Origin
from batchyard.agent.parts import Part
from batchyard.agent.server import backoff
from batchyard.wire import Outcome

T = TypeVar("T")

_PATIENCE_SECONDS = 300


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def download(origin: Origin, part: Part, tally: Callable[[int], None] | None = None) -> None:
    """Complete ``part``, which may hold the start of the file already, and check it.

    ``tally`` hears of the length of each piece that comes.
    """
    for direct in (True, False):  # The part that was resumed may be at fault, or the way to S3.
        complete = partial(_complete, origin, part, direct, tally)
        if part.check(_insist(origin, complete, lambda: part.size)):
            return
        part.start_again()
    raise Failed(Outcome.HOST_ERROR, f"{origin.name} does not match its SHA-256 when downloaded")


def extent_of(origin: Origin) -> Extent:
    return _insist(origin, origin.extent, lambda: 0)


def _insist(origin: Origin, request: Callable[[], T], size: Callable[[], int]) -> T:
    """Repeat a request that the server does not serve, until ``size`` has long stopped growing."""
    most, progressed, pauses = size(), time.monotonic(), backoff(longest=10)
    while True:
        try:
            return request()
        except Unavailable as error:
            if size() > most:
                most, progressed, pauses = size(), time.monotonic(), backoff(longest=10)
            if isinstance(error, Refused) or time.monotonic() - progressed > _PATIENCE_SECONDS:
                why = f"Cannot download {origin.name}. {error}"
                raise Failed(Outcome.HOST_ERROR, why) from None
        if origin.cancelled.wait(next(pauses)):
            raise Abandoned


def _complete(
    origin: Origin, part: Part, direct: bool, tally: Callable[[int], None] | None
) -> Extent:
    while not (extent := origin.extent()).sha256 or part.size < extent.size:
        with origin.read(part.size, direct) as (offset, chunks):
            for chunk in chunks:
                if origin.cancelled.is_set():
                    raise Abandoned
                news, offset = chunk[part.size - offset :], offset + len(chunk)
                part.append(news)
                if tally:
                    tally(len(chunk))
        if origin.cancelled.is_set():
            raise Abandoned
        if extent.sha256:  # If that was too short, it was not the file, and the check will say so.
            break
    return extent
