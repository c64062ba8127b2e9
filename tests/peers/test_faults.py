"""Whatever a peer does, the others end with the right bytes, and the report names it."""

import signal
import socket
import time
from contextlib import ExitStack, closing
from io import BytesIO
from unittest.mock import Mock

import pytest

from batchyard.agent.peers import links, receiving
from batchyard.agent.peers.dialling import Dialler
from batchyard.agent.peers.links import Broken, Kind
from batchyard.agent.peers.sending import DATA_BYTES, Beat
from batchyard.relays import PeerFault, PeerSource, Skip
from tests.agent.fake_dispatch import sha256
from tests.agent.harness import Agents, eventually
from tests.peers.conftest import CONTENT, HALF
from tests.peers.hosts import LOOPBACK, Stream

SILENT_SECONDS = 1.0
WRONG = CONTENT[:1000] + b"wrong" + CONTENT[1005:]


def send(link, content):
    stream = BytesIO(content)
    while data := stream.read(DATA_BYTES):
        link.send(Kind.DATA, data)


def faults(leg):
    return [(skip.host, skip.fault) for skip in leg.skipped]


@pytest.fixture
def new_agent(server, tmp_path):
    """Start a real agent, which can be killed or frozen."""

    def start():
        folder = tmp_path / f"agent-{len(started)}"
        folder.mkdir()
        agents = stack.enter_context(closing(Agents(server.url, folder)))
        prelude = "from batchyard.agent.peers import links; links.BEAT_SECONDS = 0.02"
        started.append(agents.start("--peer", "127.0.0.1", "--slots", "1", prelude=prelude))
        return started[-1]

    started = []
    with ExitStack() as stack:
        yield start


def test_relay_skips_a_killed_host_and_a_frozen_neighbour(server, new_host, new_agent, monkeypatch):
    agents = [new_agent(), new_agent()]
    first = new_host().start()
    for host in (2, 3):
        server.add(["true"], files={"big": CONTENT}, attempt=str(host))
        eventually(lambda host=host: host in server.order)
    frozen, killed = sorted(agents, key=lambda a: f":{server.peers[2].port}." not in a.said())
    monkeypatch.setattr(links, "SILENT_SECONDS", SILENT_SECONDS)
    behind, last = new_host().start(), new_host().start()
    eventually(lambda: last.has_come() == HALF)

    frozen.send_signal(signal.SIGSTOP)
    killed.kill()
    server.flow.set()

    assert all(host.ends_with_the_file() for host in (first, behind, last))
    assert server.downloads == [0]
    _, mended, untouched = server.legs(first, behind, last)
    assert mended.skipped == [Skip(3, PeerFault.CLOSED, HALF), Skip(2, PeerFault.SILENT, HALF)]
    assert (mended.source, mended.from_peers) == (first.id, len(CONTENT))
    assert (untouched.source, untouched.skipped) == (behind.id, [])


def test_only_one_host_goes_to_the_server_for_the_rest_when_the_head_dies(
    server, new_host, odd_peer
):
    server.flow.set()
    head = odd_peer(lambda link, offset: send(link, CONTENT[offset:HALF]))

    hosts = [new_host().start() for _ in range(3)]

    assert all(host.ends_with_the_file() for host in hosts)
    assert server.downloads == [HALF]
    assert [faults(leg) for leg in server.legs(*hosts)] == [[(head, PeerFault.CLOSED)], [], []]


def test_broken_connection_to_a_live_peer_is_made_again(server, new_host, odd_peer):
    def cut_once(link, offset):
        send(link, CONTENT[offset : offset + HALF])
        if offset:
            link.send(Kind.END)

    odd_peer(cut_once)

    assert (host := new_host().start()).ends_with_the_file()
    assert (server.legs(host)[0].skipped, server.downloads) == ([], [])


def test_slow_and_starved_peers_are_kept(server, new_host, odd_peer, monkeypatch):
    monkeypatch.setattr(links, "SILENT_SECONDS", SILENT_SECONDS)

    def trickle(link, offset):
        """One frame takes longer than silence may, and so the next host has nothing to pass on."""
        link._socket.sendall(links.HEADER.pack(Kind.DATA, 12))
        for place in range(12):
            time.sleep(SILENT_SECONDS / 10)
            link._socket.sendall(CONTENT[place : place + 1])
        send(link, CONTENT[12:])
        link.send(Kind.END)

    odd_peer(trickle)

    hosts = [new_host().start() for _ in range(2)]

    assert all(host.ends_with_the_file() for host in hosts)
    assert [leg.skipped for leg in server.legs(*hosts)] == [[], []]


def test_peer_that_only_beats_is_left_by_the_next_host_alone(
    server, new_host, odd_peer, monkeypatch
):

    def beat(link, offset):
        while True:
            link.say(Kind.BEAT, Beat(0, 0))
            time.sleep(0.02)

    idle = odd_peer(beat)
    hosts = [new_host().start() for _ in range(2)]
    eventually(lambda: hosts[-1].peers._offers[server.file.sha256].depth == 2)

    monkeypatch.setattr(receiving, "HOP_SECONDS", 60)
    monkeypatch.setattr(receiving, "STALL_SECONDS", -60)  # The first host's time is up.
    eventually(lambda: server.downloads)
    server.flow.set()

    assert all(host.ends_with_the_file() for host in hosts)
    assert [faults(leg) for leg in server.legs(*hosts)] == [[(idle, PeerFault.STALLED)], []]


@pytest.mark.parametrize(
    "lie", [WRONG, CONTENT[:-1], CONTENT + b"more"], ids=["changed", "short", "long"]
)
def test_wrong_bytes_are_blamed_on_their_author_and_not_on_those_who_passed_them_on(
    server, new_host, odd_peer, lie
):
    def tell(link, offset):
        send(link, lie[:HALF])
        eventually(lambda: hosts[-1].has_come() == HALF)
        send(link, lie[HALF:])
        link.send(Kind.END)

    server.flow.set()
    liar = odd_peer(tell)
    hosts = [new_host() for _ in range(3)]

    for host in hosts:
        host.start()

    assert all(host.ends_with_the_file() for host in hosts)
    assert server.downloads == [0]
    assert [faults(leg) for leg in server.legs(*hosts)] == [[(liar, PeerFault.WRONG_BYTES)], [], []]


def test_peer_is_not_blamed_for_a_bad_start_that_it_did_not_send(server, new_host):
    server.flow.set()
    new_host().fetch()
    host = new_host()
    host.cached.with_suffix(".part").write_bytes(WRONG[:HALF])

    assert host.start().ends_with_the_file()
    assert (server.legs(host)[0].skipped, server.downloads) == ([], [0])


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (lambda link: link.send(Kind.AGAIN), PeerFault.STALLED),
        (lambda link: link.send(Kind.ABORT), PeerFault.CLOSED),
        (lambda link: link.refuse("No."), PeerFault.REFUSED),
        (lambda link: link.send(Kind.BEAT, b"\xff"), PeerFault.REFUSED),
        (lambda link: link._socket.sendall(b"HTTP/1.1 400 Bad Request\r\n"), PeerFault.REFUSED),
    ],
    ids=["always again", "gives up", "refuses", "garbled", "another program"],
)
def test_useless_peer_is_skipped(server, new_host, odd_peer, answer, fault):
    server.flow.set()
    peer = odd_peer(lambda link, offset: answer(link))

    assert (host := new_host().start()).ends_with_the_file()
    assert faults(server.legs(host)[0]) == [(peer, fault)]


def test_host_that_reaches_no_peer_downloads(server, new_host):
    server.flow.set()
    (gone := new_host()).fetch()
    gone.leave()

    assert (host := new_host().start()).ends_with_the_file()
    assert faults(server.legs(host)[0]) == [(gone.id, PeerFault.UNREACHABLE)]
    assert server.downloads == [0, 0]


def test_peer_behind_a_firewall_is_waited_for_only_once(monkeypatch):
    monkeypatch.setattr(socket, "create_connection", connect := Mock(side_effect=TimeoutError))
    dialler = Dialler(LOOPBACK)

    for _ in range(2):
        with pytest.raises(Broken, match="not answer"):
            dialler.call(PeerSource(1, LOOPBACK, 1, "grant"))

    assert connect.call_count == 1


def test_peer_cannot_make_a_stream_longer_than_it_is(server, new_host, odd_peer, monkeypatch):
    monkeypatch.setattr(receiving, "_UNVOUCHED_BYTES", DATA_BYTES)
    (stream := Stream()).content = b"the start"
    flooder = odd_peer(lambda link, offset: send(link, CONTENT))
    host = new_host(limit=HALF).start(stream)

    eventually(lambda: stream.readers)
    stream.has_ended = True

    host.wait()
    assert (host.folder / sha256(stream.content)).read_bytes() == b"the start"
    assert faults(server.legs(host)[0]) == [(flooder, PeerFault.WRONG_BYTES)]


def test_report_reaches_the_server_when_the_last_host_leaves(server, new_host):
    first, second, last = (new_host().start() for _ in range(3))
    eventually(lambda: last.has_come() == HALF)

    last.leave()
    server.legs(last)
    server.flow.set()

    assert [leg.ok for leg in server.legs(first, second, last)] == [True, True, False]
