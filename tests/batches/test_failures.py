"""Failures grouped by cause."""

import pytest

from batchyard import wire
from scheduler.batches import causes, control, failures
from scheduler.batches.models import Job
from scheduler.errors import Conflict
from scheduler.reasons import because
from tests.batches.helpers import counts, queries_of
from tests.factories import FakeHost, make_batch


def failing(submitter, host, count, result):
    """A batch whose first job succeeds, so that it does not pause, and whose others all fail."""
    batch = make_batch(submitter, array=f"0-{count}")
    host.run_all(lambda work: result(int(work.job)) if work.job != "0" else {})
    batch.refresh_from_db()
    return batch


def of_three_causes(number):
    lines = [
        f"FileNotFoundError: No such file: '/scratch/{number}/run {number}.dat'",
        f"ValueError: job {number} diverged at t={number / 7:.3e}",
        f"MemoryError: Unable to allocate {number}.5 GiB at 0x{number * 977:x}",
    ]
    return {"exit_code": 1, "stderr": f"Traceback:\n  File x\n{lines[number % 3]}\n\n".encode()}


def test_three_hundred_failures_of_three_causes_are_three_groups(submitter, host):
    batch = failing(submitter, host, 300, of_three_causes)

    groups = failures.groups(batch)

    assert [(g.count, g.hosts, g.sample.name) for g in groups] == [
        (100, ["lab-1"], name) for name in "123"
    ]
    assert groups[0].line == "ValueError: job 1 diverged at t=1.429e-01"
    assert groups[0].reason == {"code": "exit_status", "status": 1}
    assert len(queries_of(lambda: failures.groups(batch))) == 5


def test_a_group_names_every_host_on_which_its_jobs_failed(submitter, host):
    batch, other = make_batch(submitter), FakeHost("lab-2")
    for each in (host, other, other):
        each.finish(*each.take(), exit_code=1)
    batch.refresh_from_db()

    assert failures.groups(batch)[0].hosts == ["lab-2", "lab-1"]


def test_retrying_a_cause_runs_just_those_jobs_and_once(submitter, host):
    batch = failing(submitter, host, 9, of_three_causes)
    cause = failures.groups(batch)[0].cause

    clicks = [control.retry(batch, actor=submitter, cause=cause) for _ in range(2)]

    assert clicks == [3, 0]
    assert [work.job for work in host.run_all()] == ["1", "4", "7"]
    assert control.retry(batch, actor=submitter, cause="no such\0cause") == 0
    assert counts(batch) == {"succeeded": 4, "failed": 6}


def test_a_retry_with_more_memory_goes_to_a_host_that_has_it(submitter, host):
    batch = failing(submitter, host, 2, lambda number: {"exit_code": -9})
    large = FakeHost("large", memory_bytes=64 * 10**9)

    for _ in range(2):
        control.retry(batch, actor=submitter, memory_bytes=32 * 10**9, cpus=2)

    assert host.take() == []
    assert [(w.memory_bytes, w.cpus) for w in large.take(2)] == [(32 * 10**9, 2)] * 2
    assert batch.events.filter(reason__code="memory_changed").count() == 1


def test_cpus_cannot_change_under_a_running_job(submitter, host):
    batch = make_batch(submitter, cpus=4)
    host.take()

    with pytest.raises(Conflict, match="while jobs run"):
        control.retry(batch, actor=submitter, memory_bytes=10**9, cpus=1)

    batch.refresh_from_db()
    assert (batch.cpus, batch.memory_bytes) == (4, 0)


def test_jobs_that_failed_before_causes_were_kept_group_by_their_reason(submitter, host):
    batch = failing(submitter, host, 6, lambda number: {"exit_code": 1 + (number > 4)})
    batch.jobs.exclude(name="2").update(cause="")

    groups = failures.groups(batch)

    assert [(g.count, g.reason["status"], g.hosts) for g in groups] == [
        (4, 1, ["lab-1"]),
        (2, 2, ["lab-1"]),
    ]
    assert control.retry(batch, actor=submitter, cause=groups[0].cause) == 4


def test_counts_that_are_cached_follow_a_retry(submitter, host, monkeypatch):
    monkeypatch.setattr(failures, "WORTH_CACHING", 1)
    batch = failing(submitter, host, 2, of_three_causes)
    assert [group.count for group in failures.groups(batch)] == [1, 1]

    control.retry(batch, actor=submitter)
    host.run_all(lambda work: {"exit_code": 2})

    batch.refresh_from_db()
    assert [group.count for group in failures.groups(batch)] == [2]


def test_only_the_largest_groups_are_shown(submitter, host):
    batch = failing(submitter, host, 15, lambda number: {"exit_code": min(number, 13)})

    assert [group.count for group in failures.groups(batch)] == [3] + [1] * 9


def test_the_cause_is_found_at_the_end_of_a_big_log(submitter, host):
    stderr = b"noise\n" * wire.INLINE_BYTES + b"\x1b[31mbad\0 luck\xff\x1b[0m\n"
    batch = failing(submitter, host, 1, lambda number: {"exit_code": 1, "stderr": stderr})

    assert failures.groups(batch)[0].line == "bad luck\ufffd"


def test_killed_jobs_are_alike_whatever_they_were_saying(submitter, host):
    said = [b"", b"reading", b"solving"]
    batch = failing(submitter, host, 2, lambda number: {"exit_code": -9, "stderr": said[number]})

    assert [(group.count, group.line) for group in failures.groups(batch)] == [(2, "")]


@pytest.mark.parametrize(
    "trailer",
    [
        "\nCalls: f -> g\nExecution halted",
        "\n\tat Main.run(Main.java:3)\n\t... 4 more",
        "\nnote: run with `RUST_BACKTRACE=1` to display a backtrace",
        "\nmake: *** [Makefile:2: all] Error 1\n-----\n",
    ],
)
def test_what_a_runtime_adds_after_the_error_is_passed_over(trailer):
    assert causes.telling_line(f"10%\r20%\rIt broke{trailer}".encode()) == "It broke"


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("liver has no reads", "left kidney has no reads", True),
        ("no index for mouse", "no index for zebrafish", True),
        ("cannot open a.txt", "cannot open data/b", True),
        ("Mon Jan 5 10:00:01 no licence", "Tue Feb 16 11:00:02 no licence", True),
        ("bad shape (3, 4)", "bad shape (3, 4, 5)", True),
        ("No module named 'numpy'", "No module named 'scipy'", False),
        ("numpy.linalg.LinAlgError", "json.decoder.JSONDecodeError", False),
        ("can't read a.txt: it's empty", "can't parse a.txt: it's empty", False),
        ("第3行内存不足", "第3行文件丢失", False),
    ],
)
def test_what_makes_two_failures_alike(first, second, alike):
    reason = because("exit_status", status=1)
    one = Job(name="liver", params={"species": "mouse"})
    other = Job(name="left kidney", params={"species": "zebrafish"})

    assert (causes.key(reason, first, one) == causes.key(reason, second, other)) == alike
