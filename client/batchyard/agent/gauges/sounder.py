"""Making the soundings that the server asks for, and serving those of peers."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from queue import SimpleQueue

from batchyard.agent.gauges import sounding
from batchyard.agent.peers.links import Broken, Link
from batchyard.gauges import MAX_SOUNDINGS, Sounding
from batchyard.grants import Grant
from batchyard.relays import PeerFault, PeerSource

log = logging.getLogger(__name__)


class Sounder:
    """It takes one at a time and gives one at a time, so that they do not share the cable."""

    def __init__(self, own_ip: str, on_result: Callable[[], None]) -> None:
        self._own_ip = own_ip
        self._on_result = on_result
        self._due: SimpleQueue[PeerSource] = SimpleQueue()
        self._untold: list[Sounding] = []
        self._giving = threading.Lock()

    @property
    def untold(self) -> list[Sounding]:
        return self._untold[:MAX_SOUNDINGS]

    def note(self, told: list[Sounding], wanted: list[PeerSource]) -> None:
        """After a sync."""
        del self._untold[: len(told)]
        for source in wanted[:MAX_SOUNDINGS]:
            self._due.put(source)

    def keep_sounding(self) -> None:
        while True:
            self._untold.append(self.sound(self._due.get()))
            self._on_result()

    def sound(self, source: PeerSource) -> Sounding:
        try:
            with closing(Link.to(source, self._own_ip)) as link:
                return Sounding(source.host, *sounding.take(link, self._own_ip))
        except Broken as error:
            log.info("Cannot measure the bandwidth from host %s: %s.", source.host, error)
            return Sounding(source.host, 0 if error.fault is PeerFault.UNREACHABLE else None)

    def serve(self, link: Link, grant: Grant) -> None:
        with self._giving:
            sounding.give(link, self._own_ip)
