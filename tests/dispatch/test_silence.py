from datetime import UTC, datetime, timedelta

import pytest

from batchyard import wire
from scheduler.dispatch import silence
from scheduler.dispatch.models import Attempt
from scheduler.dispatch.outcomes import MAX_LOSSES
from tests.batches.helpers import counts, used
from tests.factories import FakeHost, make_batch

BIG = b"x" * wire.INLINE_BYTES


def at(seconds):
    return datetime(2026, 1, 1, 12, tzinfo=UTC) + timedelta(seconds=seconds)


def sweep_through(first, last):
    for second in range(first, last + 1, 10):
        silence.sweep(at(second))


@pytest.fixture(autouse=True)
def lease(settings):
    settings.HOST_LEASE_SECONDS = 60


@pytest.fixture
def batch(submitter):
    return make_batch(submitter)


@pytest.fixture
def lost(batch, host):
    """An attempt that the server has given up on, and that its host still holds."""
    [work] = host.take(now=at(0))
    silence.give_up_on_silent_hosts(at(61))
    return work


def test_the_job_of_a_silent_host_runs_elsewhere_once_the_lease_is_out(batch, host):
    [work] = host.take(now=at(0))
    host.report(work, {"half-sent": BIG})

    sweep_through(0, 60)
    within_lease = counts(batch)
    sweep_through(70, 70)

    assert within_lease == {"running": 1}
    assert [again.job for again in FakeHost().take()] == [work.job]
    assert (batch.jobs.get().failures, used(batch.submitter)) == (0, 0)


def test_a_host_that_calls_in_keeps_its_job_for_as_long_as_it_takes(batch, host):
    host.take(now=at(0))

    for second in range(0, 200, 50):
        host.sync(now=at(second))
        sweep_through(second, second + 40)

    assert Attempt.objects.get().state == "running"


def test_after_an_outage_each_host_has_a_whole_lease_to_call_in(batch, host):
    host.take(now=at(0))
    sweep_through(0, 10)

    sweep_through(3600, 3650)
    after_outage = counts(batch)
    sweep_through(3660, 3660)

    assert (after_outage, counts(batch)) == ({"running": 1}, {"waiting": 1})


def test_a_revoked_host_loses_its_jobs_without_waiting_for_the_lease(batch, host):
    host.take(now=at(0))
    host.row.revoke()

    silence.give_up_on_silent_hosts(at(1))

    assert counts(batch) == {"waiting": 1}


def test_a_host_that_comes_back_goes_on_with_its_job(batch, host, lost):
    reply = host.sync(ahead=1, now=at(100))

    assert (reply.stop, reply.work, counts(batch)) == ([], [], {"running": 1})
    assert batch.jobs.get().losses == 0


def test_a_late_result_counts_and_stops_the_second_attempt(batch, host, lost):
    other = FakeHost()
    [second] = other.take()

    reply = host.finish(lost, {"out": BIG})

    assert (reply.accepted, other.sync().stop) == ([lost.attempt], [second.attempt])
    assert (counts(batch), used(batch.submitter)) == ({"succeeded": 1}, len(BIG))


def test_a_result_that_comes_second_is_refused_and_not_charged(batch, host, lost):
    other = FakeHost()
    [second] = other.take()
    late = host.report(lost, {"out": BIG})
    other.finish(second, {"out": b"1"})

    reply = host.sync([late])

    assert (reply.refused, used(batch.submitter)) == ([lost.attempt], 1)


def test_a_late_failure_leaves_the_second_attempt_running(batch, host, lost):
    FakeHost().take()

    host.finish(lost, exit_code=1)

    assert counts(batch) == {"running": 1}


def test_a_job_that_loses_every_host_fails_in_the_end(batch):
    for _ in range(MAX_LOSSES):
        FakeHost().take(now=at(0))
        silence.give_up_on_silent_hosts(at(61))

    assert (counts(batch), batch.state) == ({"failed": 1}, "finished")
    assert batch.jobs.get().reason["code"] == "too_many_losses"
