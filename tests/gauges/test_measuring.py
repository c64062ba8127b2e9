"""The agent's side."""

import socket
from contextlib import ExitStack, closing
from itertools import count
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from batchyard import gauges
from batchyard.agent import machine
from batchyard.agent.gauges import sounder, sounding
from batchyard.agent.gauges.processor import Processor, Reading
from batchyard.agent.peers.addresses import Address
from batchyard.agent.peers.exchange import Exchange
from batchyard.agent.peers.links import Kind
from batchyard.agent.peers.listener import Listener
from batchyard.relays import PeerSource
from tests.peers.hosts import LOOPBACK, grant_for, in_background


@pytest.fixture
def processor(monkeypatch, tmp_path):
    """Of 8 cores, of which a cgroup allows 6."""
    (tmp_path / "job").mkdir()
    (tmp_path / "cpu.max").write_text("600000 100000\n")
    (tmp_path / "job/cpu.max").write_text("max 100000\n")
    (tmp_path / "own").write_text("0::/job\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr(machine, "usable_cpus", lambda: 8)
    return Processor(25, list)


@pytest.mark.parametrize(
    ("idle", "own", "free"), [(16, 0, 6), (2, 0, 1), (2, 6, 4), (0, 0, 0), (2, -50, 1)]
)
def test_free_cores_are_those_idle_and_those_that_jobs_use(processor, idle, own, free):
    assert processor.load == gauges.Load(6, 25)

    processor.note(Reading(10, 100, 100), Reading(12, 100 + idle, 100 + own))

    assert processor.load == gauges.Load(free, 25)


def test_job_on_a_full_computer_still_gets_its_turn(processor):
    processor.note(Reading(0, 0, 0), Reading(2, 0, 0, share=0.4))

    assert processor.load.free_cores == 0.4
    assert 0 < processor.read().share <= 1


def test_moment_of_load_counts_for_little_and_a_lasting_one_in_full(processor):
    processor.note(Reading(0, 0, 0), Reading(2, 12, 0))

    processor.note(Reading(2, 12, 0), Reading(4, 12, 0))
    assert 4 < processor.load.free_cores < 6
    processor.note(Reading(4, 12, 0), Reading(64, 12, 0))
    assert processor.load.free_cores == 0


def test_running_jobs_count_as_the_agents_own():
    job = SimpleNamespace(process=SimpleNamespace(cpu_seconds=lambda: 1e6))
    unstarted = SimpleNamespace(process=None)

    assert 1e6 < Processor(100, lambda: [job, unstarted]).read().own < 2e6


def test_costly_reading_is_followed_by_a_longer_rest(processor, monkeypatch):
    rests, cpu = [], iter([0, 0.001, 1, 1.5])

    def sleep(seconds):
        rests.append(seconds)
        if len(rests) == 3:
            raise OSError

    clock = SimpleNamespace(sleep=sleep, thread_time=cpu.__next__, monotonic=count().__next__)
    monkeypatch.setattr("batchyard.agent.gauges.processor.time", clock)

    processor.keep_measuring()

    assert rests == [2, 2, 25]


def paced(rate, start=0.0, size=0, seconds=1.0, lump=4):
    """Frames of 16 kB that come ``lump`` at a time."""
    counts = range(1, int(rate * seconds / 16e3 / lump) * lump + 1)
    return [(start - (-n // lump) * lump * 16e3 / rate, size + n * 16_000) for n in counts]


@pytest.mark.parametrize(
    "arrivals",
    [
        paced(1e6),
        [*paced(1e9, seconds=0.001), *paced(1e6, 0.001, 10**6)],
        [*paced(2e5, seconds=0.25, lump=1), *paced(1e6, 0.25, 48_000)],
        [(0.704 if 0.4 < moment < 0.7 else moment, size) for moment, size in paced(1e6)],
        [*paced(1e6), (1.4, 1_024_000)],
        [(0, 64_000), (0.0001, 128_000), (0.0641, 192_000)],
    ],
    ids=["lumps", "burst", "slow start", "lost packet", "lost last packet", "three frames"],
)
def test_rate_is_the_steady_one(arrivals):
    assert sounding.rate_of(arrivals) == pytest.approx(1e6, rel=0.01)


@pytest.mark.parametrize(
    ("sent", "received", "beside"), [(1050, 40, 0), (2050, 40, 1000), (1550, 900, 900)]
)
def test_other_traffic_is_that_of_the_busier_way(monkeypatch, sent, received, beside):
    counts = iter([(0, 0), (sent, received)])
    monkeypatch.setattr(sounding._Traffic, "_counts", lambda self: next(counts))
    monkeypatch.setattr(sounding._Traffic, "seconds", 1)

    assert sounding._Traffic(LOOPBACK).beside(given=1000) == pytest.approx(beside)


class Host:
    def __init__(self, listener, serve=None):
        self.answers = SimpleQueue()
        self.sounder = sounder.Sounder(LOOPBACK, lambda: self.answers.put(None))
        exchange = Exchange(None, listener, 1)
        exchange.route(gauges.SUBJECT, serve or self.sounder.serve)
        grant = grant_for(listener.describe(), gauges.SUBJECT)
        self.source = PeerSource(listener.port, LOOPBACK, listener.port, grant)
        in_background(exchange.keep_serving, None)
        in_background(self.sounder.keep_sounding)

    def results(self, count):
        for _ in range(count):
            self.answers.get(timeout=90)
        return {result.sender: result.rate for result in self.sounder.untold}


@pytest.fixture
def new_host(monkeypatch):
    monkeypatch.setattr(sounding, "MAX_BYTES", 200_000)
    monkeypatch.setattr(sounding, "MAX_SECONDS", 90)
    monkeypatch.setattr(sounder, "_PAUSE_SECONDS", 0.01)
    with ExitStack() as stack:
        yield lambda serve=None: Host(
            stack.enter_context(closing(Listener(Address(LOOPBACK)))), serve
        )


def test_hosts_that_sound_each_other_at_once_all_get_figures(new_host):
    hosts = [new_host() for _ in range(3)]

    for host in hosts:
        host.sounder.note([], [other.source for other in hosts if other is not host])

    for host in hosts:
        assert [rate > 0 for rate in host.results(2).values()] == [True, True]
        host.sounder.note(host.sounder.untold[:1], [])
        assert len(host.sounder.untold) == 1


def test_closed_port_is_no_way_and_an_odd_peer_is_no_figure(new_host):
    def flood(link, grant):
        while True:
            link.send(Kind.DATA, bytes(100_000))

    host, endless = new_host(), new_host(flood)
    empty = new_host(lambda link, grant: link.send(Kind.END))
    with socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        closed = PeerSource(0, *unused.getsockname(), grant="")

        host.sounder.note([], [closed, endless.source, empty.source])

        assert host.results(3) == {0: 0, endless.source.host: None, empty.source.host: None}


def test_peer_that_stays_busy_is_given_up(new_host, monkeypatch):
    monkeypatch.setattr(sounder, "_TRYING_SECONDS", 0.05)
    host, busy = new_host(), new_host(lambda link, grant: link.send(Kind.AGAIN))

    host.sounder.note([], [busy.source])

    assert host.results(1) == {busy.source.host: None}
