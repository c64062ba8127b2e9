"""What a host and the server say about a big file that travels from host to host.

Receivers pull. Each asks the server for its `Place`, and reads from the nearest of its sources that
answers, from the offset that it has reached. `wire` says how these messages may change.
"""

from enum import StrEnum

from msgspec import Struct

RELAY_BYTES = 8 * 1024 * 1024
"""A smaller file is not worth a chain."""


class Source(Struct):
    """A peer to read from. Its ``grant`` opens one file, to one receiver, for a short time."""

    host: int
    address: str
    grant: str


class Join(Struct):
    """A host needs a file, or needs fresh sources for it. Repeating it keeps the host's place.

    It must read the file for its ``attempt``, or have been told to stage the ``broadcast``.
    A stream has no ``sha256`` yet. ``spoiled`` says that the last copy did not match its hash.
    """

    sha256: str = ""
    attempt: str = ""
    broadcast: int = 0
    offset: int = 0
    spoiled: bool = False


class Place(Struct):
    """``sources`` are nearest first, and after them comes the server.

    While the chain is still gathering, the host asks again in ``wait_seconds``.
    With no ``chain``, it downloads as a host without peers does.
    """

    chain: int = 0
    sources: list[Source] = []
    wait_seconds: float = 0


class Fault(StrEnum):
    UNREACHABLE = "unreachable"
    CLOSED = "closed"
    SILENT = "silent"
    STALLED = "stalled"  # It answers, but has had nothing to give for too long.
    REFUSED = "refused"
    WRONG_BYTES = "wrong_bytes"


class Skip(Struct):
    """A source that was given up, at this offset."""

    host: int
    fault: Fault
    offset: int


class Leg(Struct):
    """How one host got its copy. ``source`` is the peer that sent the last of it, if one did."""

    host: int
    ok: bool
    seconds: float
    from_peers: int
    from_server: int
    source: int | None = None
    skipped: list[Skip] = []


class ChainReport(Struct):
    """Each host adds its leg, and passes it on. One with nobody to take it tells the server."""

    legs: list[Leg]


class Staging(Struct):
    """A file to put in the cache ahead of any job. A stream's hash and size come at its end."""

    broadcast: int
    sha256: str = ""
    size: int | None = None
