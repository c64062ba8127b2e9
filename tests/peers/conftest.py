import random
import socket
from contextlib import ExitStack, closing, suppress

import pytest

from batchyard import wire
from batchyard.agent.peers import links
from batchyard.agent.peers.links import Broken, Kind, Link
from batchyard.relays import RELAY_BYTES
from tests.peers.hosts import LOOPBACK, Host, RelayServer, in_background

CONTENT = random.Random(11).randbytes(RELAY_BYTES)
HALF = len(CONTENT) // 2


@pytest.fixture(autouse=True)
def _quick_beats(monkeypatch):
    monkeypatch.setattr(links, "BEAT_SECONDS", 0.02)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", LOOPBACK)
    with closing(RelayServer(CONTENT)) as server:
        server.listen()
        yield server


@pytest.fixture
def new_host(server, tmp_path):
    with ExitStack() as stack:
        yield lambda limit=10**9: stack.enter_context(closing(Host(server, tmp_path, limit)))


@pytest.fixture
def odd_peer(server):
    """Add a host to the relay that answers each caller with ``behave(link, offset)``."""

    def answer(listener, behave):
        while True:
            with closing(Link(listener.accept()[0])) as link, suppress(Broken):
                link.expect(Kind.GRANT, str)
                behave(link, link.expect(Kind.GET, int))

    def add(behave):
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        stack.callback(listener.shutdown, socket.SHUT_RDWR)
        server.order.append(host := server.next_id())
        server.peers[host] = wire.Peer(*listener.getsockname(), key="", clock=0)
        in_background(answer, listener, behave)
        return host

    with ExitStack() as stack:
        yield add
