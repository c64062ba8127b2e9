"""One measurement of the bandwidth between two hosts, from both of its ends.

A sender that is busy with another says `Kind.AGAIN`. Else it gives filler, and then `Kind.END`.
The receiver answers with the same, and is told in a `Kind.REPORT` how many bytes a second the
sender's interface has carried for others meanwhile.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations, pairwise
from statistics import median

import psutil

from batchyard.agent.peers.links import Broken, Kind, Link
from batchyard.relays import PeerFault

MAX_BYTES = 16_000_000
MAX_SECONDS = 0.8
ENOUGH_SECONDS = 0.3
ENOUGH_BYTES = 1_500_000
"""A slow link takes longer, since its bytes come in a few lumps."""
PATIENCE_SECONDS = 20.0
"""For what is still on its way over a very slow link."""
_FRAME_BYTES = 32 * 1024
_LEAST_FRAME_BYTES = 1024
_MOST_POINTS = 50
_WARMING = 0.2
"""The first part of the time says little: TCP starts slowly, and a rate limiter with a burst."""
_WITH_HEADERS = 1.05
_ACKNOWLEDGED = 0.1
"""Other traffic up to this part of the filler is taken for its acknowledgements."""

Arrival = tuple[float, int]
"""A moment, and the bytes that had come by then."""


class Busy(Exception):
    """The sender is in another sounding."""


def give(link: Link, own_ip: str) -> None:
    link.keep_queue_short()
    filler = os.urandom(_FRAME_BYTES)  # A tunnel may compress.
    traffic, size = _Traffic(own_ip), 0
    while not _is_enough(size, traffic.seconds):
        link.send(Kind.DATA, filler)
        size += len(filler)
    link.send(Kind.END)
    link.deadline = time.monotonic() + PATIENCE_SECONDS
    link.receive(most=0)
    link.say(Kind.REPORT, traffic.beside(given=size + link.resent_bytes()))


def _is_enough(size: int, seconds: float) -> bool:
    is_steady = size >= ENOUGH_BYTES and seconds >= ENOUGH_SECONDS
    return is_steady or size + _FRAME_BYTES > MAX_BYTES or seconds >= MAX_SECONDS


def take(link: Link, own_ip: str) -> tuple[float, float]:
    """Returns the rate, and the other traffic of the busier end, in bytes a second."""
    link.deadline = time.monotonic() + PATIENCE_SECONDS
    kind, filler = link.receive()
    if kind == Kind.AGAIN:
        raise Busy
    traffic, size, arrivals = _Traffic(own_ip), 0, []
    while kind == Kind.DATA and len(filler) >= _LEAST_FRAME_BYTES and size <= MAX_BYTES:
        arrivals.append((time.perf_counter(), size := size + len(filler)))
        kind, filler = link.receive()
    if kind != Kind.END or len(arrivals) < 2:
        raise Broken(PeerFault.REFUSED, "It gave too little or too much")
    here = traffic.beside(taken=size)
    link.send(Kind.END)
    return rate_of(arrivals), max(here, link.expect(Kind.REPORT, float, most=100))


def rate_of(arrivals: Sequence[Arrival]) -> float:
    """The median slope between the later ones, which a stall at the end does not bend.

    Bytes come in lumps, as after a lost packet, and only a lump's end says what has got through.
    """
    (first, _), (last, size) = arrivals[0], arrivals[-1]
    seconds, gap = last - first, (last - first) / len(arrivals)
    ends = [(t - first, n) for (t, n), (after, _) in pairwise(arrivals) if after - t >= gap]
    ends.append((seconds, size))
    warm = [(t, n) for t, n in ends if t >= _WARMING * seconds]
    points = warm[:: len(warm) // _MOST_POINTS + 1] if len(warm) > 1 else ends[-2:]
    return median((more - n) / (later - t) for (t, n), (later, more) in combinations(points, 2))


class _Traffic:
    """What passes the interface that has an address, from now on."""

    def __init__(self, ip: str) -> None:
        self._ip = ip
        self._before, self._began = self._counts(), time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def beside(self, *, given: int = 0, taken: int = 0) -> float:
        """The bytes a second, apart from the filler, in the busier way.

        Traffic against the filler counts too, since it holds up the acknowledgements.
        """
        ways = zip(self._counts(), self._before, (given, taken), strict=True)
        others = max(now - before - own * _WITH_HEADERS for now, before, own in ways)
        return (others if others > _ACKNOWLEDGED * (given + taken) else 0) / self.seconds

    def _counts(self) -> tuple[int, int]:
        with suppress(OSError):
            counters = psutil.net_io_counters(pernic=True)
            for name, addresses in psutil.net_if_addrs().items():
                if name in counters and any(each.address == self._ip for each in addresses):
                    return counters[name].bytes_sent, counters[name].bytes_recv
        return 0, 0
