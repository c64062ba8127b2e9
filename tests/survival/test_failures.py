"""What has gone wrong in other batch systems when hosts, jobs or the server fail.

More of the kind are in tests/batches/test_false_starts.py and tests/dispatch/test_silence.py.
"""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard import wire
from scheduler.batches import control, jobs
from scheduler.dispatch import silence
from scheduler.dispatch.fates import MAX_FAILURES
from scheduler.dispatch.models import Attempt
from scheduler.dispatch.outcomes import MAX_LOSSES
from scheduler.files.models import InputFile
from scheduler.regulation.models import CopyRequest
from tests.batches.helpers import counts, used
from tests.factories import FakeHost, make_batch, settle

GB = 10**9
DAY = timedelta(days=1)


@pytest.fixture
def clock(site, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    return time_machine


def preempt(clock):
    FakeHost().take()
    clock.shift(timedelta(minutes=2))
    silence.give_up_on_silent_hosts(timezone.now())


def interrupt(clock):
    host = FakeHost()
    host.finish(*host.take(), outcome=wire.Outcome.INTERRUPTED, exit_code=None)


@pytest.mark.parametrize("lose_a_host", [preempt, interrupt])
def test_a_job_that_has_lost_nine_hosts_still_has_all_its_tries(submitter, clock, lose_a_host):
    batch = make_batch(submitter)
    for _ in range(MAX_LOSSES - 1):
        lose_a_host(clock)

    for exit_code in [1] * (MAX_FAILURES - 1) + [0]:
        host = FakeHost()
        host.finish(*host.take(), exit_code=exit_code)

    assert counts(batch) == {"succeeded": 1}


def test_one_failure_in_a_batch_of_five_jobs_pauses_nothing(submitter, host):
    batch = make_batch(submitter, array="1-5")

    while work := host.take():
        host.finish(*work, exit_code=int(work[0].job == "1"))

    assert (counts(batch), batch.state) == ({"succeeded": 4, "failed": 1}, "finished")


def test_two_percent_of_failures_at_random_pause_nothing(submitter):
    dice, batch = random.Random(0), make_batch(submitter, array="1-1000")
    hosts = [FakeHost() for _ in range(4)]

    while shares := [(host, work) for host in hosts if (work := host.take(50))]:
        for host, work in shares:
            ended = [host.report(each, exit_code=int(dice.random() < 0.02)) for each in work]
            # Failures come sooner than successes.
            host.sync(report for report in ended if report.exit_code)
            host.sync(report for report in ended if not report.exit_code)

    assert (counts(batch), batch.state) == ({"succeeded": 1000}, "finished")
    assert Attempt.objects.filter(state="failed").count() >= 15


def test_37_failed_jobs_of_1000_run_again_with_more_memory_and_no_new_upload(submitter, host):
    hungry = {str(n * 27) for n in range(1, 38)}
    batch = make_batch(submitter, array="1-1000", memory="1GB", files=[("input", b"data")])

    def run(work):
        starved = work.job in hungry and work.memory_bytes < 2 * GB
        return {"exit_code": -9 if starved else 0, "stderr": b"%d" % work.memory_bytes}

    host.run_all(run)
    clicks = [control.retry(batch, actor=submitter, memory_bytes=2 * GB) for _ in range(2)]
    again = host.run_all(run)

    assert (clicks, sorted(work.job for work in again)) == ([37, 0], sorted(hungry))
    assert counts(batch) == {"succeeded": 1000}
    assert {file.sha256 for work in again for file in work.files} == {
        InputFile.objects.get().sha256
    }
    logs = [int(a.outputs.get().open().read()) for a in jobs.named(batch, "27").tries]
    assert logs == [GB] * MAX_FAILURES + [2 * GB]


def test_a_day_without_the_server_loses_nothing_and_counts_nothing_twice(submitter, host, clock):
    batch = make_batch(submitter, array="1-3", outputs=["out"])
    settle()
    reports = [host.report(work, {"out": b"12345"}) for work in host.take(3)]
    host.sync(reports[:1])  # The server stops before the host has this reply.

    clock.shift(DAY)
    settle()
    reply = host.sync(reports)

    assert reply.accepted == [report.attempt for report in reports]
    assert (counts(batch), used(submitter), Attempt.objects.count()) == ({"succeeded": 3}, 15, 3)


def test_a_day_without_the_server_expires_no_deadline(submitter, host, clock):
    batch = make_batch(submitter, array="1-20", runtime="1h")
    settle()
    [work] = host.take()
    settle(batch)
    deadline, events = batch.deadline, batch.events.count()

    clock.shift(DAY)
    settle()
    reply = host.sync()
    settle(batch)

    assert reply.deadlines == {work.attempt: pytest.approx(work.deadline_seconds)}
    assert batch.deadline >= deadline + DAY
    assert batch.events.count() == events
    assert not CopyRequest.objects.exists()
