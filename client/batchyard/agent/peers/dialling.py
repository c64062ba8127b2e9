"""Calling other hosts, without waiting again and again for one behind a firewall."""

import time

from batchyard.agent.peers.links import Broken, Link
from batchyard.relays import PeerFault, PeerSource

_AVOID_SECONDS = 300


class Dialler:
    def __init__(self, own_ip: str) -> None:
        self._own_ip = own_ip
        self._avoided_until: dict[tuple[str, int], float] = {}

    def call(self, source: PeerSource) -> Link:
        address = (source.ip, source.port)
        if time.monotonic() < self._avoided_until.get(address, 0):
            raise Broken(PeerFault.UNREACHABLE, "It did not answer a moment ago")
        self._avoided_until.pop(address, None)
        try:
            return Link.to(source, self._own_ip)
        except Broken as error:
            if isinstance(error.__cause__, TimeoutError):
                self._avoided_until[address] = time.monotonic() + _AVOID_SECONDS
            raise
