"""Connecting the receiver of an edge to its sender, on this host or another."""

import asyncio
import re
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from batchyard.agent.peers.exchange import Exchange
from batchyard.agent.peers.links import Broken, Kind, Link
from batchyard.agent.stages.waiting import Changes, Helper
from batchyard.grants import Grant
from batchyard.relays import PeerFault, PeerSource

_SUBJECT = re.compile(r"edge/(\d+)/(\d+)/(\d+)")
_PAUSES = {
    PeerFault.UNREACHABLE: (0.5,),
    PeerFault.CLOSED: (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2),  # A listener takes few at a time.
}
_NOT_HERE = "This host does not have the stage."


class Callers:
    """The receivers that have called one stage. They may have heard of a run before it has."""

    def __init__(self, changes: Changes) -> None:
        self.newest_run = 0
        self._changes = changes
        self._lock = threading.Lock()
        self._waiting: dict[int, tuple[int, socket.socket]] = {}

    def add(self, run: int, edge: int, connection: socket.socket) -> None:
        with self._lock:
            if run < self.newest_run:
                return connection.close()
            if edge in self._waiting:
                self._waiting[edge][1].close()
            self.newest_run, self._waiting[edge] = run, (run, connection)
        return self._changes.from_thread()

    async def take(self, run: int, edge: int) -> socket.socket:
        while True:
            await self._changes.until(lambda: self._has(run, edge))
            with self._lock:
                if self._has(run, edge):
                    return self._waiting.pop(edge)[1]

    def close(self) -> None:
        for _, connection in self._waiting.values():
            connection.close()

    def _has(self, run: int, edge: int) -> bool:
        return self._waiting.get(edge, (None,))[0] == run


class Switchboard:
    """One for all the stages of an agent."""

    def __init__(self, peers: Exchange | None) -> None:
        self._own_ip = peers.listener.ip if peers else None
        self._lock = threading.Lock()
        self._senders: dict[tuple[int, int], Callers] = {}
        if peers:
            peers.route("edge", self._answer)

    @contextmanager
    def sending(self, batch: int, edges: Iterable[int], callers: Callers) -> Iterator[None]:
        with closing(callers):
            with self._lock:
                self._senders |= {(batch, edge): callers for edge in edges}
            try:
                yield
            finally:
                with self._lock:
                    self._senders = {k: c for k, c in self._senders.items() if c is not callers}

    async def call(
        self, batch: int, run: int, edge: int, source: PeerSource | None
    ) -> socket.socket:
        """Raises `Broken` if the sender cannot be had."""
        if source:
            return await self._dial(source)
        near, far = socket.socketpair()
        self._put_through(batch, run, edge, far)
        return near

    async def _dial(self, source: PeerSource) -> socket.socket:
        pauses = {fault: iter(seconds) for fault, seconds in _PAUSES.items()}
        with Helper() as helper:
            while True:
                try:
                    return await helper.do(partial(self._connect, source))
                except Broken as error:
                    if not (pause := next(pauses.get(error.fault, iter(())), 0)):
                        raise
                await asyncio.sleep(pause)

    def _connect(self, source: PeerSource) -> socket.socket:
        if not self._own_ip:
            raise Broken(PeerFault.REFUSED, "This host was not started with --peer")
        with closing(Link.to(source, self._own_ip)) as link:
            link.receive(most=1024)
            return link.detach()

    def _answer(self, link: Link, grant: Grant) -> None:
        """The call is handed on, so it takes up none of the listener's few places."""
        found = _SUBJECT.fullmatch(grant.subject)
        batch, run, edge = map(int, found.groups()) if found else (0, 0, 0)
        if (batch, edge) not in self._senders:
            return link.refuse(_NOT_HERE)
        link.send(Kind.BEAT)
        return self._put_through(batch, run, edge, link.detach())

    def _put_through(self, batch: int, run: int, edge: int, connection: socket.socket) -> None:
        with self._lock:
            callers = self._senders.get((batch, edge))
            callers.add(run, edge, connection) if callers else connection.close()
