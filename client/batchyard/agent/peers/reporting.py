"""The report's way down the relay and back to the server. No job waits for it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice

import msgspec

from batchyard.agent.errors import Fatal, Refused, Unavailable
from batchyard.agent.peers.links import Broken, Kind, Link
from batchyard.agent.server import Server, backoff
from batchyard.relays import Leg, RelayReport

log = logging.getLogger(__name__)

LAG_SECONDS = 2.0
"""A follower that ends later than this does not hold up the report, and starts another."""
_MOST_LEGS = 200
"""The host that adds the last of so many tells the server, and the next starts another report."""
_TRIES = 10


class _Passing(msgspec.Struct):
    relay: int
    legs: list[Leg]


class Followers:
    """The hosts that read a file from this one. The first to reach its end takes the report."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._reading = 0
        self._first: Link | None = None
        self._is_open = True

    @contextmanager
    def reading(self) -> Iterator[None]:
        self._count(+1)
        try:
            yield
        finally:
            self._count(-1)

    def add(self, link: Link) -> None:
        with self._changed:
            if self._is_open:
                self._first, self._is_open = link.take_over(), False

    def first(self) -> Link | None:
        with self._changed:
            self._changed.wait_for(lambda: self._first or not self._reading, LAG_SECONDS)
            self._is_open = False
            return self._first

    def _count(self, change: int) -> None:
        with self._changed:
            self._reading += change
            self._changed.notify_all()


def pass_on(
    server: Server, relay: int, leg: Leg, upstream: Link | None, followers: Followers
) -> None:
    """Whoever is not told that the report has passed tells the server, so no fault loses it."""
    with ExitStack() as stack:
        earlier = _take(stack.enter_context(closing(upstream)), relay) if upstream else []
        legs = [*(other for other in earlier if other.host != leg.host), leg]
        if follower := followers.first():
            stack.enter_context(closing(follower))
        handed_on = follower and len(legs) < _MOST_LEGS and _hand(follower, _Passing(relay, legs))
        if (handed_on or _tell(server, relay, legs)) and upstream and earlier:
            with suppress(Broken):
                upstream.say(Kind.PASSED, True)


def _take(upstream: Link, relay: int) -> list[Leg]:
    with suppress(Broken):
        passing = upstream.expect(Kind.REPORT, _Passing)
        if passing.relay == relay and len(passing.legs) < _MOST_LEGS:
            return passing.legs
    return []


def _hand(follower: Link, passing: _Passing) -> bool:
    with suppress(Broken):
        follower.say(Kind.REPORT, passing)
        return follower.expect(Kind.PASSED, bool)
    return False


def _tell(server: Server, relay: int, legs: list[Leg]) -> bool:
    for pause in islice(backoff(longest=30), _TRIES):
        try:
            server.report_relay(relay, RelayReport(legs))
            return True
        except (Refused, Fatal) as error:
            if legs[1:]:  # What other hosts said must not cost this one its own leg.
                _tell(server, relay, legs[-1:])
            else:
                log.warning("The report of relay %s was not taken. %s", relay, error)
            break
        except Unavailable:
            time.sleep(pause)
    return False
