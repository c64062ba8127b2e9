"""Reading a file from one peer, and telling a slow peer from a useless one."""

import time
from collections.abc import Callable

from batchyard.agent.download import extent_of
from batchyard.agent.errors import Abandoned, Unavailable
from batchyard.agent.origin import Extent, Origin
from batchyard.agent.peers.links import Broken, Kind, Link, decode
from batchyard.agent.peers.sending import Beat, Offer
from batchyard.relays import PeerFault

STALL_SECONDS = 60.0
"""A peer that answers is given up if it brings less than `STALL_BYTES` in this time."""
STALL_BYTES = 64 * 1024
HOP_SECONDS = 2.0
"""Each host waits this much longer than the one before, so only the first leaves its place."""
_MOST_HOPS = 100
_UNVOUCHED_BYTES = 64 * 1024 * 1024
"""How much of a stream is taken before the server is asked whether it is really that long."""


class Receiver:
    """``ask_server`` gives the file's extent, and raises `Unavailable` if the server is down."""

    def __init__(
        self, origin: Origin, offer: Offer, extent: Extent, ask_server: Callable[[], Extent]
    ) -> None:
        self.received = 0
        self._origin, self._offer, self._part = origin, offer, offer.part
        self._extent, self._ask_server = extent, ask_server
        self._reached, self._reached_at = 0, time.monotonic()
        self._is_owed = bool(extent.sha256)
        self._hops = 0
        """The most so far. It must not fall at the moment when a host further up skips."""

    def read(self, link: Link) -> bool:
        """Read until the peer says that its copy is sound, or that it has thrown it away."""
        link.say(Kind.GET, start := self._part.size)
        while not self._origin.cancelled.is_set():
            kind, payload = link.receive()
            match kind:
                case Kind.DATA:
                    self._append(payload)
                    self._note(self._part.size)
                case Kind.BEAT:
                    beat = decode(payload, Beat)
                    self._offer.depth = min(max(beat.depth, 0), _MOST_HOPS) + 1
                    self._hops = max(self._hops, self._offer.depth)
                    self._note(min(beat.size, start))  # It may be catching up with this host.
                case Kind.END | Kind.AGAIN:
                    return kind == Kind.END
                case _:
                    raise Broken(PeerFault.CLOSED, "It has given the file up")
        raise Abandoned

    def _append(self, data: memoryview) -> None:
        size = self._part.size + len(data)
        if size > self._extent.size + (0 if self._extent.sha256 else _UNVOUCHED_BYTES):
            self._extent = extent_of(self._origin)
            if size > self._extent.size:
                raise Broken(PeerFault.WRONG_BYTES, "It sends more than there is")
        self._part.append(data)
        self.received += len(data)

    def _note(self, reached: int) -> None:
        now = time.monotonic()
        if reached >= self._reached + STALL_BYTES:
            self._reached, self._reached_at = reached, now
            self._is_owed = bool(self._extent.sha256)
        elif now > self._reached_at + STALL_SECONDS + self._hops * HOP_SECONDS:
            # A relay also starves when a stream pauses or the server is down, and should then hold.
            was_owed, self._is_owed = self._is_owed, self._server_has_more()
            if was_owed and self._is_owed:
                raise Broken(PeerFault.STALLED, "It has had nothing to give for too long")
            self._reached_at = time.monotonic()

    def _server_has_more(self) -> bool:
        try:
            self._extent = self._ask_server()
        except Unavailable:
            return False
        return bool(self._extent.sha256) or self._extent.size >= self._part.size + STALL_BYTES
