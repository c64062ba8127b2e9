"""A relay in which nothing goes wrong, and the cases in which there is none."""

import pytest

from batchyard.agent.errors import Abandoned, Failed
from batchyard.agent.holdings import FILES, Holdings
from batchyard.agent.peers import receiving, turn
from batchyard.wire import DATASET, MAX_HOLDINGS
from tests.agent.fake_dispatch import sha256
from tests.agent.harness import eventually
from tests.peers.conftest import CONTENT, HALF
from tests.peers.hosts import Stream


def test_bytes_flow_on_as_they_come_and_one_report_returns(server, new_host):
    hosts = [new_host().start() for _ in range(3)]

    eventually(lambda: hosts[-1].has_come() == HALF)
    server.flow.set()

    assert all(host.ends_with_the_file() for host in hosts)
    assert server.downloads == [0]
    legs = [(leg.ok, leg.source, leg.from_peers, leg.from_server) for leg in server.legs(*hosts)]
    size = len(CONTENT)
    assert legs == [(True, None, 0, size), (True, 1, size, 0), (True, 2, size, 0)]
    assert len(server.relay_reports) == 1


def test_late_host_copies_from_a_peers_cache(server, new_host):
    server.flow.set()
    new_host().fetch(executable=True)

    late = new_host().start()

    assert late.ends_with_the_file()
    assert server.downloads == [0]


def test_restarted_host_goes_on_from_a_part_longer_than_its_sources(server, new_host):
    first, second = new_host().start(), new_host()
    second.cached.with_suffix(".part").write_bytes(CONTENT[:-100])

    second.start()
    server.flow.set()

    assert second.ends_with_the_file()
    assert [leg.from_peers for leg in server.legs(first, second)] == [0, 100]


@pytest.mark.parametrize("status", [404, 500])
def test_host_that_gets_no_place_downloads(server, new_host, status, monkeypatch):
    monkeypatch.setattr(turn, "JOIN_SECONDS", 0.01)
    server.flow.set()
    server.down["relays"] = status

    (host := new_host()).fetch()

    assert host.cached.read_bytes() == CONTENT


def test_older_server_is_not_asked_for_a_place(server, new_host):
    server.flow.set()
    (host := new_host()).peers.server_has_relays = False

    host.fetch()

    assert (server.downloads, server.order) == ([0], [])


def test_small_file_has_no_relay_and_is_no_holding(server, new_host):
    server.flow.set()
    server.content = CONTENT[1:]

    (host := new_host()).fetch(sha256=sha256(server.content), size=len(server.content))

    assert (server.downloads, server.order, host.holdings.digests) == ([0], [], [])


def test_big_file_is_a_holding_until_it_is_dropped(server, new_host):
    server.flow.set()
    (host := new_host()).fetch()
    assert host.holdings.digests == [server.file.sha256]

    host.cache.empty()

    assert host.holdings.digests == []


def test_files_never_crowd_out_a_dataset():
    holdings = Holdings()

    holdings.note(FILES, (f"{n:064}" for n in range(MAX_HOLDINGS)))
    holdings.note(DATASET, ["f" * 64])

    assert (len(holdings.digests), holdings.digests[-1]) == (MAX_HOLDINGS, "f" * 64)


def test_file_that_is_here_as_data_is_not_fetched_again_as_a_program(server, new_host):
    server.flow.set()
    (host := new_host()).fetch()

    host.fetch(executable=True)

    assert server.downloads == [0]
    assert (host.folder / "in").read_bytes() == CONTENT


def test_stream_flows_on_before_its_end_and_may_pause(server, new_host, monkeypatch):
    monkeypatch.setattr(receiving, "STALL_SECONDS", 0)
    monkeypatch.setattr(receiving, "HOP_SECONDS", 0.1)
    stream, pauses = Stream(), []
    stream.content = CONTENT[:HALF]
    first = new_host().start(stream)
    eventually(lambda: first.has_come() == HALF)
    place = server.place
    server.place = lambda join: pauses.append(join) or place(join)
    second = new_host().start(stream)

    eventually(lambda: second.has_come() == HALF and len(pauses) > 2)
    monkeypatch.setattr(receiving, "STALL_SECONDS", 60)
    stream.content, stream.has_ended = CONTENT, True

    assert first.ends_with_the_file()
    assert second.ends_with_the_file()
    assert new_host().start(stream).ends_with_the_file()
    assert stream.readers == {first.id}
    assert (second.cache.size, second.holdings.digests) == (len(CONTENT), [server.file.sha256])


def test_empty_stream_is_a_file(server, new_host):
    (stream := Stream()).has_ended = True
    host = new_host()

    host.cache.prefetch(stream.origin_for(host))

    assert (host.folder / sha256(b"")).read_bytes() == b""


def test_stream_that_outgrows_the_cache_is_refused(server, new_host):
    (stream := Stream()).content = CONTENT
    host = new_host(limit=10**6).start(stream)

    with pytest.raises(Failed, match="does not fit in this host's --cache-size of 1"):
        host.wait()

    assert (list(host.folder.iterdir()), host.cache.size) == ([], 0)


def test_cancelled_stream_leaves_nothing(server, new_host):
    (stream := Stream()).content = b"the start"
    host = new_host().start(stream)
    eventually(host.has_come)

    host.attempt.cancelled.set()

    with pytest.raises(Abandoned):
        host.wait()
    assert (list(host.folder.iterdir()), host.cache.size) == ([], 0)
    assert not server.legs(host)[0].ok
