"""What this host offers its peers, and gets from them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from batchyard.agent.download import download, extent_of
from batchyard.agent.origin import Extent, Origin
from batchyard.agent.parts import Part, State
from batchyard.agent.peers.dialling import Dialler
from batchyard.agent.peers.links import Kind, Link
from batchyard.agent.peers.listener import Listener, Serve
from batchyard.agent.peers.sending import Offer, send_growing, send_whole
from batchyard.agent.peers.turn import Turn
from batchyard.agent.server import Server
from batchyard.grants import Grant
from batchyard.relays import RELAY_BYTES

OpenCached = Callable[[str], BinaryIO | None]
"""Opens the checked file that has a SHA-256, if it is here."""


class Exchange:
    """``host`` is this host's id."""

    def __init__(self, server: Server, listener: Listener, host: int) -> None:
        self.listener = listener
        self.server_has_relays = False
        self._server, self._host = server, host
        self._dialler = Dialler(listener.ip)
        self._lock = threading.Lock()
        self._offers: dict[str, Offer] = {}
        self._hashes_of_streams: dict[str, str] = {}
        self._routes: dict[str, Serve] = {}

    def route(self, kind: str, serve: Serve) -> None:
        """Have it serve the grants whose subject is ``kind``, up to any slash. Others are files."""
        self._routes[kind] = serve

    def keep_serving(self, open_cached: OpenCached) -> None:
        self.listener.keep_listening(partial(self._serve, open_cached))

    @contextmanager
    def fetched(self, origin: Origin, part: Part) -> Iterator[None]:
        """Complete and check ``part``. Peers read from it until the block has put it away."""
        extent, subject, offer = extent_of(origin), origin.join.subject, Offer(part)
        if not (self._wants_relay(origin, part, extent) and self._offer(subject, offer)):
            download(origin, part)
            yield
            return
        try:
            Turn(self._server, self._dialler, self._host, origin, offer).run(extent)
            yield
            if not origin.join.sha256:
                self._hashes_of_streams[subject] = part.extent.sha256
        finally:
            with self._lock:
                del self._offers[subject]

    def _wants_relay(self, origin: Origin, part: Part, extent: Extent) -> bool:
        is_small = bool(origin.join.sha256) and extent.size < RELAY_BYTES
        return self.server_has_relays and not is_small and part.extent != extent

    def _offer(self, subject: str, offer: Offer) -> bool:
        """False if it is on its way already, as a program and now as data. A host has one place."""
        with self._lock:
            return self._offers.setdefault(subject, offer) is offer

    def _serve(self, open_cached: OpenCached, link: Link, grant: Grant) -> None:
        if serve := self._routes.get(grant.subject.partition("/")[0]):
            return serve(link, grant)
        offset = link.expect(Kind.GET, int, most=20)
        if not 0 <= offset < 2**62:
            return link.refuse(f"{offset} is not an offset.")
        offer, file = self._open_offer(grant)
        sha256 = self._hashes_of_streams.get(grant.subject, grant.subject)
        if not (file := file or open_cached(sha256)):
            return link.refuse("This host does not have the file.")
        with file:
            if offer:
                return send_growing(link, file, offset, offer)
            return send_whole(link, file, offset)

    def _open_offer(self, grant: Grant) -> tuple[Offer, BinaryIO] | tuple[None, None]:
        with self._lock:
            offer = self._offers.get(grant.subject)
            if offer and (not grant.whole or offer.part.standing.state is State.CHECKED):
                return offer, offer.part.open()
            return None, None
