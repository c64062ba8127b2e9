"""What a host and the server say about a big file that travels from host to host.

Receivers pull. Each asks the server for its `Place`, and reads from the nearest of its sources that
answers, from the offset that it has reached. `wire` says how these messages may change.
"""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

RELAY_BYTES = 8 * 1024 * 1024
"""A smaller file is not worth a relay."""
MAX_SKIPS = 8
"""A host that has given up so many sources gets no more."""

Number = Annotated[int, Meta(ge=0, le=2**50)]


class PeerFault(StrEnum):
    UNREACHABLE = "unreachable"
    CLOSED = "closed"
    SILENT = "silent"
    STALLED = "stalled"  # It answers, but has had nothing to give for too long.
    REFUSED = "refused"
    WRONG_BYTES = "wrong_bytes"


class Skip(Struct):
    """A source that was given up, at this offset."""

    host: Number
    fault: PeerFault
    offset: Number


class PeerSource(Struct):
    """A peer to read from. Its ``grant`` opens one file, to one receiver, for a short time.

    The receiver connects from its own `wire.Peer.ip`.
    """

    host: int
    ip: str
    port: int
    grant: str


class Join(Struct):
    """Sent to ``relays/``: a host needs a file, or fresh sources for it. It keeps its place.

    It must read the file for its ``attempt``, or have been told to fetch the ``broadcast``.
    A stream has no ``sha256`` yet. ``skipped`` are all the sources that it has given up so far.
    """

    sha256: Annotated[str, Meta(pattern="^[0-9a-f]*$", max_length=64)] = ""
    attempt: str = ""
    broadcast: Number = 0
    skipped: list[Skip] = []

    @property
    def subject(self) -> str:
        """What a grant calls the file."""
        return self.sha256 or f"stream-{self.broadcast}"


class Place(Struct):
    """``sources`` are nearest first, and after them comes the server.

    While the relay is still gathering, the host asks again in ``wait_seconds``.
    With no ``relay``, it downloads as a host without peers does.
    """

    relay: int = 0
    sources: list[PeerSource] = []
    wait_seconds: float = 0


class Leg(Struct):
    """How one host got its copy. ``source`` is the peer that sent the last of it, if one did."""

    host: Number
    ok: bool
    seconds: Annotated[float, Meta(ge=0, le=1e9)]
    from_peers: Number
    from_server: Number
    source: Number | None = None
    skipped: list[Skip] = []


class RelayReport(Struct):
    """Each host adds its leg, and passes it on.

    One with nobody to take it sends it to ``relays/<relay>/report/``. Repeating it is harmless.
    """

    legs: list[Leg]
