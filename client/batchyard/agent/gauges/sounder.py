"""Making the soundings that the server asks for, and serving those of peers."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import closing
from queue import SimpleQueue

from batchyard.agent.gauges import sounding
from batchyard.agent.peers.links import Broken, Kind, Link
from batchyard.gauges import MAX_SOUNDINGS, Sounding
from batchyard.grants import Grant
from batchyard.relays import PeerFault, PeerSource

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.1
_TRYING_SECONDS = 30


class Sounder:
    """A host is in one sounding at a time, at either end, since two would slow each other."""

    def __init__(self, own_ip: str, on_result: Callable[[], None]) -> None:
        self._own_ip = own_ip
        self._on_result = on_result
        self._due: SimpleQueue[tuple[PeerSource, float]] = SimpleQueue()
        self._untold: list[Sounding] = []
        self._turn = threading.Lock()

    @property
    def untold(self) -> list[Sounding]:
        return self._untold[:MAX_SOUNDINGS]

    def note(self, told: list[Sounding], wanted: list[PeerSource]) -> None:
        """After a sync."""
        del self._untold[: len(told)]
        for source in wanted[:MAX_SOUNDINGS]:
            self._due.put((source, time.monotonic() + _TRYING_SECONDS))

    def keep_sounding(self) -> None:
        while True:
            source, until = self._due.get()
            # By chance, or two hosts that call each other would find each other busy for ever.
            time.sleep(random.uniform(0, _PAUSE_SECONDS))
            try:
                is_late = time.monotonic() > until
                self._untold.append(Sounding(source.host) if is_late else self._sound(source))
                self._on_result()
            except sounding.Busy:
                self._due.put((source, until))

    def _sound(self, source: PeerSource) -> Sounding:
        try:
            with self._turn, closing(Link.to(source, self._own_ip)) as link:
                return Sounding(source.host, *sounding.take(link, self._own_ip))
        except Broken as error:
            log.info("Cannot measure the bandwidth from host %s: %s.", source.host, error)
            return Sounding(source.host, 0 if error.fault is PeerFault.UNREACHABLE else None)

    def serve(self, link: Link, grant: Grant) -> None:
        if not self._turn.acquire(blocking=False):
            return link.send(Kind.AGAIN)
        try:
            return sounding.give(link, self._own_ip)
        finally:
            self._turn.release()
