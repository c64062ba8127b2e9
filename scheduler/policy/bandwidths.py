"""The bandwidth between any two hosts, from the few pairs that have been measured."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from statistics import median

from scheduler.policy.locality import BYTES_A_SECOND

Pair = tuple[int, int]
"""A sender and a receiver."""

_REFUSALS = 2
"""A host that so many could not reach, and none could, is behind a firewall."""
_LEAST_SHARE = 1 / 3
"""What a sounding is taken to get of a full link, where nothing else is known."""


def pairs_to_measure(hosts: Sequence[int], most: int) -> Iterator[Pair]:
    """Each host reads from up to ``most`` others, and in each round no two read from the same."""
    for step in range(1, min(len(hosts) - 1, most) + 1):
        for position, receiver in enumerate(hosts):
            yield hosts[(position + step) % len(hosts)], receiver


def after_sounding(before: float | None, rate: float, beside: float) -> float:
    """The way carries at least ``rate``, and at most that and the traffic ``beside`` it.

    Within those bounds the figure stays, so a pipeline that fills a link does not find it slow.
    """
    return min(max(before or rate / _LEAST_SHARE, rate), rate + beside) if rate else 0


class Bandwidths:
    """``measured`` has bytes a second, or 0 for no way. ``racks`` says where hosts are."""

    def __init__(self, measured: Mapping[Pair, float], racks: Mapping[int, Hashable]) -> None:
        self._measured, self._racks = measured, racks
        sent, received, crossed = defaultdict(list), defaultdict(list), defaultdict(list)
        for (sender, receiver), rate in measured.items():
            sent[sender].append(rate)
            received[receiver].append(rate)
            if rate and (crossing := self._crossing(sender, receiver)):
                crossed[crossing].append(rate)
        self._sends = {host: max(rates) for host, rates in sent.items() if any(rates)}
        self._receives = {host: max(rates) for host, rates in received.items() if any(rates)}
        self._crosses = {racks: max(rates) for racks, rates in crossed.items()}
        self._shut = {h for h, rates in sent.items() if len(rates) >= _REFUSALS and not any(rates)}
        self._usual = median([*self._sends.values(), *self._receives.values()] or [BYTES_A_SECOND])

    def between(self, sender: int, receiver: int) -> float:
        """A pair that has not been measured is as fast as its way back, or as its slower end."""
        if (rate := self._measured.get((sender, receiver))) is not None:
            return rate
        if sender in self._shut:
            return 0
        if back := self._measured.get((receiver, sender)):
            return back
        sends = self._sends.get(sender) or self.best(sender)
        receives = self._receives.get(receiver) or self.best(receiver)
        return min(sends, receives, self._crosses.get(self._crossing(sender, receiver), sends))

    def best(self, host: int) -> float:
        """The most that it has been seen to carry, or else what is usual."""
        return max(self._sends.get(host, 0), self._receives.get(host, 0)) or self._usual

    def has_seen(self, host: int) -> bool:
        return host in self._sends or host in self._receives

    def _crossing(self, one: int, other: int) -> frozenset[Hashable]:
        racks = frozenset(self._racks[host] for host in (one, other) if host in self._racks)
        return racks if len(racks) > 1 else frozenset()
