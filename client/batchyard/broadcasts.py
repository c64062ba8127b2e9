"""What a host and the server say about broadcasts: files to put in the cache ahead of any job.

`wire` says how these messages may change.
"""

from msgspec import Struct


class WantedFile(Struct):
    """While a stream flows it has no ``sha256``, and ``size`` is what the server has so far."""

    broadcast: int
    size: int
    sha256: str = ""
    executable: bool = False


class WantedFiles(Struct):
    """The answer of ``broadcasts/``: those that this host has yet to fetch, oldest first.

    ``ask_again_seconds`` is given if there are others, which may come to suit it.
    """

    files: list[WantedFile]
    ask_again_seconds: float | None = None


class Progress(Struct):
    """Sent to ``progress/``. Once it has ``ended`` with no ``error``, the file is in the cache."""

    received: int
    seconds: float
    ended: bool = False
    error: str = ""


class Noted(Struct):
    """The answer of ``progress/``, unless that is a 404: then the broadcast is over."""

    tell_again_seconds: float
