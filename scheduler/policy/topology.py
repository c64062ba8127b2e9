"""Lining hosts up to pass one file on, so that it crosses each link once in each direction."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from ipaddress import ip_address
from typing import NamedTuple

from scheduler.policy.locality import BYTES_A_SECOND

_CROSSING = 2
"""A link between racks is taken to be this many times as easy to fill as a host's own."""


class Spot(NamedTuple):
    """Where a host is. Spots sort in the order of the topology."""

    site: str
    rack: str
    address: int
    host: int

    @classmethod
    def of(cls, host: int, ip: str, site: str = "", rack: str = "") -> "Spot":
        return cls(site, rack, int(ip_address(ip)), host)

    @property
    def switch(self) -> tuple[str, str]:
        return self.site, self.rack


class Traffic:
    """Who is sending to whom, as pairs of a sender and a receiver."""

    def __init__(self, flows: Iterable[tuple[Spot, Spot]] = ()) -> None:
        self._sending: Counter[Spot] = Counter()
        self._crossing: Counter[object] = Counter()
        for sender, receiver in flows:
            self.add(sender, receiver)

    def add(self, sender: Spot, receiver: Spot) -> None:
        self._sending[sender] += 1
        if sender.switch != receiver.switch:
            self._crossing[sender.switch, receiver.switch] += _CROSSING

    def is_free(self, sender: Spot) -> bool:
        return not self._sending[sender]

    def cost(self, sender: Spot, receiver: Spot) -> tuple[int, bool, int]:
        """First what the new flow would have to share its way with, and then how far it goes."""
        shared = max(self._sending[sender], self._crossing[sender.switch, receiver.switch])
        return shared, sender.switch != receiver.switch, abs(sender.address - receiver.address)


def line_up(
    newcomers: Iterable[Spot], senders: Collection[Spot], traffic: Traffic
) -> list[tuple[Spot, Spot | None]]:
    """The newcomers in order, each with its upstream, which is a sender or a newcomer before it.

    ``senders`` have the file or are getting it. With none, the first reads from the server.
    """
    # Beginning where a sender is free saves leaving that rack only to come back.
    open_ends = {sender.switch for sender in senders if traffic.is_free(sender)}
    known, line = list(senders), []
    for spot in sorted(newcomers, key=lambda spot: (spot.switch not in open_ends, spot)):
        upstream = min(known, key=lambda sender: traffic.cost(sender, spot), default=None)
        if upstream:
            traffic.add(upstream, spot)
        line.append((spot, upstream))
        known.append(spot)
    return line


def ancestors(host: int, upstreams: Mapping[int, int | None]) -> list[int]:
    """Its upstream, then that one's, and so on: the order in which failed ones are skipped."""
    line = [host]
    while (upstream := upstreams.get(line[-1])) and upstream not in line:
        line.append(upstream)
    return line[1:]


def gathering_left(size: int, since_first: float, since_last: float) -> float:
    """How much longer to wait for more hosts. A good order is worth more to a bigger file."""
    quiet = min(max(0.02 * size / BYTES_A_SECOND, 0.5), 2.5)
    return max(min(quiet - since_last, 4 * quiet - since_first), 0)
