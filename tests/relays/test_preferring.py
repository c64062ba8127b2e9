"""Dispatch prefers the holders of a batch's big inputs, and bars nobody for them."""

import pytest

from batchyard import wire
from tests.factories import FakeHost, make_batch
from tests.relays.peers import DATA, SHA256, later


@pytest.fixture(autouse=True)
def small_is_big(monkeypatch):
    monkeypatch.setattr("scheduler.hosts.holders.RELAY_BYTES", len(DATA))


def keeper(cache_bytes=100):
    return FakeHost(keeps=[wire.INPUT], cache_bytes=cache_bytes)


def test_job_is_left_to_an_idle_holder_but_not_for_long(submitter):
    holder, other = keeper(), keeper()
    holder.sync(holdings=[SHA256])
    make_batch(submitter, array="1-2", files=[("db.fa", DATA), ("small", b"1")])

    assert other.take() == []
    assert len(holder.take()) == len(other.take(now=later(3))) == 1


def test_hosts_that_cannot_say_that_they_hold_it_are_never_held_back(submitter):
    keeper().sync(holdings=[SHA256])
    old, small = FakeHost(), keeper(cache_bytes=1)
    make_batch(submitter, array="1-2", files=[("db.fa", DATA)])

    assert len(old.take()) == len(small.take()) == 1


def test_all_start_together_while_nobody_has_it(submitter):
    hosts = [keeper() for _ in range(3)]
    make_batch(submitter, array="1-3", runtime="1s", files=[("db.fa", DATA)])

    assert [len(host.take()) for host in hosts] == [1, 1, 1]
