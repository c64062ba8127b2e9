"""One host's turn in a relay: taking a place, and skipping sources until the file is whole."""

import logging
import threading
import time
from collections import Counter
from contextlib import closing

from msgspec.structs import replace

from batchyard.agent.download import download, extent_of
from batchyard.agent.errors import Abandoned, Refused, Unavailable
from batchyard.agent.origin import Extent, Origin
from batchyard.agent.peers.dialling import Dialler
from batchyard.agent.peers.links import Broken, Link
from batchyard.agent.peers.receiving import Receiver
from batchyard.agent.peers.reporting import pass_on
from batchyard.agent.peers.sending import Offer
from batchyard.agent.server import Server, backoff
from batchyard.relays import Leg, PeerFault, PeerSource, Place, Skip
from batchyard.units import format_size

log = logging.getLogger(__name__)

JOIN_SECONDS = 20.0
"""A host that gets no place in this time goes to the server."""
_MOST_RESTARTS = 3
"""How often one source may throw its copy away."""


class Turn:
    def __init__(
        self, server: Server, dialler: Dialler, host: int, origin: Origin, offer: Offer
    ) -> None:
        self._server, self._dialler, self._origin = server, dialler, origin
        self._offer, self._part = offer, offer.part
        self._leg = Leg(host, ok=False, seconds=0, from_peers=0, from_server=0)
        self._relay = 0
        self._upstream: Link | None = None
        self._authors: set[int | None] = {None} if self._part.size else set()
        """Whose bytes the part holds. None stands for those that it began with."""
        self._restarts: Counter[int] = Counter()
        self._cut_off: set[int] = set()

    def run(self, extent: Extent) -> None:
        """Complete the part and check it. However that ends, the relay hears of it."""
        began = time.monotonic()
        if extent.sha256 and self._part.size >= extent.size:  # It was left here, and is not right.
            self._start_again()
        try:
            if not self._from_peers(extent):
                self._offer.depth = 0
                download(self._origin, self._part, self._tally)
            self._leg.ok = True
        finally:
            self._leg.seconds = time.monotonic() - began
            if self._relay:
                report = (self._server, self._relay, self._leg, self._upstream)
                followers = self._offer.followers
                threading.Thread(target=pass_on, args=(*report, followers), daemon=True).start()
        if self._leg.from_peers:
            amounts = map(format_size, (self._leg.from_peers, self._leg.from_server))
            log.info("Got %r: %s from peers, %s from the server.", self._origin.name, *amounts)

    def _from_peers(self, extent: Extent) -> bool:
        while source := self._next_source():
            receiver = Receiver(self._origin, self._offer, extent, self._ask_server)
            try:
                with closing(self._dialler.call(source)) as link:
                    if self._read(receiver, link, source.host):
                        self._leg.source, self._upstream = source.host, link.take_over()
                        return True
            except Broken as error:
                self._note_fault(source, error, was_sending=receiver.received > 0)
        return False

    def _read(self, receiver: Receiver, link: Link, host: int) -> bool:
        """Whether the file is whole. If not, it is to be read again from the same source."""
        try:
            is_vouched_for = receiver.read(link)
        finally:
            self._leg.from_peers += receiver.received
            self._authors |= {host} if receiver.received else set()
        if not is_vouched_for:
            # The fault lies further up, and the source is dealing with it.
            self._restarts[host] += 1
            self._start_again()
            if self._restarts[host] > _MOST_RESTARTS:
                raise Broken(PeerFault.STALLED, "It keeps starting again")
        elif self._part.check(extent_of(self._origin)):
            return True
        elif self._authors <= {host}:
            raise Broken(PeerFault.WRONG_BYTES, "Its bytes do not match the SHA-256")
        else:
            self._start_again()  # There is no telling whose bytes were wrong.
        return False

    def _note_fault(self, source: PeerSource, error: Broken, *, was_sending: bool) -> None:
        fault = error.fault
        if source.host in self._cut_off and fault in (PeerFault.UNREACHABLE, PeerFault.REFUSED):
            fault = PeerFault.CLOSED
        elif fault is PeerFault.CLOSED and was_sending and source.host not in self._cut_off:
            # Only the connection may have failed, or this host was asleep. One more call will tell.
            self._cut_off.add(source.host)
            return
        text = "Skipping host %s at %s as a source of %r, after %s. %s."
        size = self._part.size
        log.warning(text, source.host, source.ip, self._origin.name, format_size(size), error)
        self._leg.skipped.append(Skip(source.host, fault, size))
        if fault is PeerFault.WRONG_BYTES:
            self._start_again()

    def _start_again(self) -> None:
        self._part.start_again()
        self._authors.clear()

    def _next_source(self) -> PeerSource | None:
        """Grants are short-lived, so the server is asked each time."""
        skipped = {skip.host for skip in self._leg.skipped}
        return next((each for each in self._place().sources if each.host not in skipped), None)

    def _place(self) -> Place:
        deadline, pauses = time.monotonic() + JOIN_SECONDS, backoff(longest=2)
        while time.monotonic() < deadline:
            try:
                if not (pause := (place := self._join()).wait_seconds):
                    return place
            except Refused:  # If the file is not this host's, the download will say so.
                break
            except Unavailable:
                pause = next(pauses)
            if self._origin.cancelled.wait(pause):
                raise Abandoned
        return Place()

    def _join(self) -> Place:
        place = self._server.join(replace(self._origin.join, skipped=self._leg.skipped))
        self._relay = place.relay or self._relay
        return place

    def _ask_server(self) -> Extent:
        self._join()
        return self._origin.extent()

    def _tally(self, length: int) -> None:
        self._leg.from_server += length
