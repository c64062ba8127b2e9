"""Agents on machines whose disk fills, or whose clock is wrong."""

import os
from types import SimpleNamespace

import pytest

from batchyard import wire
from batchyard.agent.disk import Disk
from tests.agent.harness import eventually

FULL_WHILE_MARKED = """
import os
real = os.statvfs
full = os.statvfs_result((4096, 4096, 10**6, 0, 0, 10**6, 10**6, 10**6, 0, 255))
os.statvfs = lambda path: full if os.path.exists(os.path.expanduser("~/full")) else real(path)
"""
JUMPING_CLOCK = """
import itertools, threading, time, time_machine
clock = time_machine.travel(0).start()
def jump():
    for years in itertools.cycle([90, 1, 60, 30]):
        clock.move_to(years * 365 * 86400)
        time.sleep(0.02)
threading.Thread(target=jump, daemon=True).start()
"""


def test_a_host_with_a_full_disk_stops_asking_says_why_and_recovers(server, agents, tmp_path):
    agent = agents.start(prelude=FULL_WHILE_MARKED)
    assert server.run(f"touch {tmp_path}/full", {"cached": bytes(wire.INLINE_BYTES)}).exit_code == 0

    syncs = len(server.syncs)
    waiting = server.add(["true"])
    eventually(lambda: len(server.syncs) > syncs)

    request = server.syncs[-1]
    assert (request.trouble, request.free_cpus, request.ahead) == (wire.DISK_FULL, 0, 0)
    assert agent.said().count("is full. Taking no jobs until there is room again.") == 1
    assert not any((agents.work / "cache").iterdir())

    (tmp_path / "full").unlink()
    server.add(["true"])  # News, in place of the next heartbeat.

    assert server.report(waiting).exit_code == 0
    assert (server.syncs[-1].trouble, agent.said().count("has room again")) == ("", 1)


@pytest.fixture
def usage(monkeypatch):
    """A disk of 100 GB, half full."""
    blocks = {"f_frsize": 10**6, "f_blocks": 100_000, "f_bavail": 50_000}
    usage = SimpleNamespace(**blocks, f_files=10**6, f_favail=10**5)
    monkeypatch.setattr(os, "statvfs", lambda path: usage)
    return usage


def test_a_full_disk_needs_more_room_to_start_again_than_it_stopped_at(usage, tmp_path):
    disk, answers = Disk(tmp_path, make_room=lambda: None), []

    for megabytes in (150, 99, 150, 200, 150):
        usage.f_bavail = megabytes
        answers.append(disk.is_full())

    assert answers == [False, True, True, False, False]


def test_a_disk_is_not_full_if_emptying_the_cache_makes_room(usage, tmp_path):
    usage.f_bavail = 0

    assert not Disk(tmp_path, make_room=lambda: setattr(usage, "f_bavail", 5000)).is_full()


@pytest.mark.parametrize(("files", "full"), [(10**6, True), (0, False)])
def test_a_disk_that_counts_its_files_can_run_out_of_them(usage, tmp_path, files, full):
    usage.f_files, usage.f_favail = files, 0

    assert Disk(tmp_path, make_room=lambda: None).is_full() == full


def test_after_a_failed_write_the_disk_is_full_until_one_succeeds(usage, tmp_path):
    disk = Disk(tmp_path, make_room=lambda: None)
    (tmp_path / "probe").mkdir()  # As under a quota, there seems to be room and writing fails.
    assert not disk.is_full()

    disk.overflowed()
    assert disk.is_full()

    (tmp_path / "probe").rmdir()
    assert not disk.is_full()


def test_a_clock_that_jumps_by_decades_changes_nothing(server, agents):
    files = {"input": bytes(2 * 1024 * 1024)}
    slow = server.add("sleep 0.3; echo 1 > new", files, outputs=["*"], deadline_seconds=60)
    quick = [server.add(["true"], files, deadline_seconds=60) for _ in range(40)]

    agent = agents.start(prelude=JUMPING_CLOCK)

    reports = list(map(server.report, [slow, *quick]))
    assert {(report.outcome, report.exit_code) for report in reports} == {(wire.Outcome.EXITED, 0)}
    assert 0.3 <= reports[0].elapsed_seconds < 86400
    assert server.files(reports[0]) == {"new": b"1\n"}
    assert server.downloads == [0]
    assert agent.said()[:4] in ("1970", "1971", "1999", "2029", "2059")
    assert "more time" not in agent.said()
