"""The agent obeys 429 and 413, from the server or from a proxy in front of it."""

from types import SimpleNamespace

import pytest

from batchyard import wire
from batchyard.agent.errors import Refused, Unavailable
from batchyard.agent.server import Server
from tests.agent.fake_dispatch import CREDENTIAL, sha256


@pytest.fixture
def portal(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return Server(server.url, CREDENTIAL, if_unauthorised="")


def reporting(count):
    log = wire.OutputFile(wire.FileKind.STDOUT, "", sha256(b"log"), 3, data=b"log")
    reports = [wire.Report(f"a{n}", wire.Outcome.EXITED, files=[log]) for n in range(count)]
    return wire.SyncRequest(wire.VERSION, "r1", reports=reports)


def test_a_429_is_waited_out_before_the_next_try(portal, server, monkeypatch):
    pauses = []
    monkeypatch.setattr("batchyard.agent.server.time", SimpleNamespace(sleep=pauses.append))
    server.faults["sync"].append(429)

    with pytest.raises(Unavailable):
        portal.sync(reporting(1))

    assert sum(pauses) >= 1


def test_reports_that_are_too_large_together_go_by_halves_and_stay_held(portal, server):
    server.faults["sync"] += [413, 413]

    reply = portal.sync(reporting(4))

    assert (reply.accepted, reply.ask_again_seconds) == (["a0"], 0)
    assert {held.attempt for held in server.syncs[0].held} == {"a1", "a2", "a3"}


def test_a_report_that_is_too_large_alone_leaves_its_files_to_be_sent_apart(portal, server):
    server.faults["sync"].append(413)

    assert portal.sync(reporting(1)).incomplete == ["a0"]


def test_a_sync_that_cannot_shrink_is_not_sent_for_ever(portal, server):
    server.down["sync"] = 413

    with pytest.raises(Refused):
        portal.sync(reporting(2))

    assert server.refusals["sync"] == 3
