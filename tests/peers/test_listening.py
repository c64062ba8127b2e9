"""Who is served, and where."""

import socket
from contextlib import ExitStack, closing

import pytest

from batchyard.agent.errors import Fatal
from batchyard.agent.peers.addresses import Address
from batchyard.agent.peers.links import Broken, Kind, Link
from batchyard.agent.peers.listener import MAX_FROM_ONE_ADDRESS, Listener
from batchyard.grants import Keyholder
from batchyard.relays import PeerSource
from tests.agent.harness import eventually
from tests.peers.conftest import CONTENT
from tests.peers.hosts import LOOPBACK, grant_for


@pytest.fixture
def holder(server, new_host):
    server.flow.set()
    (host := new_host()).fetch()
    return host


def first_frame(host, grant, offset=0):
    source = PeerSource(host.id, LOOPBACK, host.listener.port, grant)
    with closing(Link.to(source, LOOPBACK)) as link:
        link.say(Kind.GET, offset)
        kind, payload = link.receive()
        return kind, bytes(payload)


def test_file_is_served_only_against_its_own_grant(server, holder):
    peer, subject = holder.listener.describe(), server.file.sha256
    (holder.folder / "secret").write_text("secret")
    refusals = {
        "": "not from this host's server",
        grant_for(Keyholder().peer(LOOPBACK, 1), subject): "for another sender",
        grant_for(peer, subject, until=peer.clock - 1): "has expired",
        grant_for(peer, subject, origin="127.0.0.2"): "for a receiver at 127.0.0.2",
        grant_for(peer, "0" * 64): "does not have the file",
        grant_for(peer, "secret"): "does not have the file",
    }

    for grant, why in refusals.items():
        with pytest.raises(Broken, match=why):
            first_frame(holder, grant)
    with pytest.raises(Broken, match="not an offset"):
        first_frame(holder, grant_for(peer, subject), -1)
    last = first_frame(holder, grant_for(peer, subject), len(CONTENT) - 5)
    assert last == (Kind.DATA, CONTENT[-5:])


def test_grant_for_a_whole_copy_does_not_open_a_growing_one(server, new_host):
    host = new_host().start()

    with pytest.raises(Broken, match="does not have the file"):
        first_frame(host, grant_for(host.listener.describe(), server.file.sha256, whole=True))


def test_file_that_a_job_wrote_to_is_not_served(server, holder):
    holder.cached.chmod(0o644)
    holder.cached.write_bytes(b"spoiled")

    with pytest.raises(Broken, match="does not have the file"):
        first_frame(holder, grant_for(holder.listener.describe(), server.file.sha256))


def test_callers_are_limited_and_their_places_are_given_back(server, holder):
    grant = grant_for(holder.listener.describe(), server.file.sha256)

    def is_served():
        try:
            return first_frame(holder, grant)[0] == Kind.DATA
        except Broken:
            return False

    with ExitStack() as stack:
        for _ in range(MAX_FROM_ONE_ADDRESS):
            stack.enter_context(socket.create_connection((LOOPBACK, holder.listener.port)))
        assert not is_served()
    eventually(is_served)


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("10.0.0.5", ("10.0.0.5", 0)),
        (" 10.0.0.5:7400 ", ("10.0.0.5", 7400)),
        ("fd00::5", ("fd00::5", 0)),
        ("[fd00::5]:7400", ("fd00::5", 7400)),
        ("eth0.12:0", ("eth0.12", 0)),
        ("node-1.example.org", ("node-1.example.org", 0)),
    ],
)
def test_address_is_read(text, address):
    assert Address.parse(text) == address


@pytest.mark.parametrize(
    "text", ["", "7400", ":7400", "0.0.0.0", "::", "fe80::1", "a:70000", "http://a", "[a]", "a b"]
)
def test_bad_address_is_refused_with_advice(text):
    with pytest.raises(ValueError, match=r"Write it like|Give one"):
        Address.parse(text)


def test_name_is_looked_up():
    assert Address("localhost").resolve() == LOOPBACK


def test_port_in_use_is_explained(new_host):
    port = new_host().listener.port

    with pytest.raises(Fatal, match=rf"{LOOPBACK}:{port} \(Address already in use\)\. Give --peer"):
        Listener(Address(LOOPBACK, port))
