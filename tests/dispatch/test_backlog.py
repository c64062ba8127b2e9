"""A process keeps its view of the open batches between requests."""

from collections import Counter

import pytest

from batchyard import wire
from scheduler.batches import control
from scheduler.dispatch import backlog, news
from scheduler.dispatch.models import Attempt, News
from scheduler.regulation.models import CopyRequest
from tests.batches.helpers import counts, queries_of, set_quota
from tests.factories import FakeHost, make_batch, make_submitter, settle

pytestmark = pytest.mark.usefixtures("kept_backlog")


def reads_backlog(action):
    return any("scheduler_schedule" in sql for sql in queries_of(action))


def test_it_is_read_once_for_many_requests_and_again_when_it_is_old(submitter, host, monkeypatch):
    make_batch(submitter, array="1-1000")

    reads = [reads_backlog(host.take) for _ in range(3)]
    later = backlog.monotonic() + backlog.KEPT_SECONDS
    monkeypatch.setattr(backlog, "monotonic", lambda: later)

    assert [*reads, reads_backlog(host.take)] == [True, False, False, True]


def test_a_new_resumed_or_retried_batch_is_seen_at_once(
    submitter, host, django_capture_on_commit_callbacks
):
    def after(action):
        assert host.take() == []
        with django_capture_on_commit_callbacks(execute=True):
            action()
        return host.take()

    [first] = after(lambda: make_batch(submitter))
    batch = submitter.batches.get()
    control.pause(batch, actor=submitter)
    host.finish(first, exit_code=1)
    [second] = after(lambda: control.resume(batch, actor=submitter))
    host.finish(second, outcome=wire.Outcome.BAD_OUTPUT_NAME)

    assert len(after(lambda: control.retry(batch, actor=submitter))) == 1


@pytest.mark.parametrize("hindrance", ["paused", "quota"])
def test_what_it_has_missed_is_never_claimed_and_the_host_asks_again_at_once(
    submitter, outsider, host, hindrance
):
    batch = make_batch(submitter, array="1-1000", files=[("a", b"1")])
    other = make_batch(outsider, array="1-2000")
    host.take(2)
    if hindrance == "paused":
        control.pause(batch, actor=submitter)
    else:
        set_quota(submitter, 1)

    short, full = host.sync(ahead=10), host.sync(ahead=10)

    assert (len(short.work), short.ask_again_seconds) == (5, 0.1)
    assert [work.batch for work in full.work] == [other.pk] * 10
    assert counts(batch)["running"] == 1


def test_a_small_batch_that_another_process_has_emptied_costs_no_request(submitter, host):
    *_, third = (make_batch(submitter) for _ in range(3))
    host.take()
    ours, backlog._kept = backlog._kept, None
    FakeHost().take()
    backlog._kept = ours

    assert [work.batch for work in host.take()] == [third.pk]


def test_a_copy_that_the_regulator_asks_for_is_seen(submitter, host):
    batch = make_batch(submitter)
    host.take()
    other = FakeHost()
    assert other.take() == []
    attempt = Attempt.objects.get()
    CopyRequest.objects.create(job=attempt.job, batch=batch, newest_attempt=attempt.pk)
    News.objects.update_or_create(pk=1, defaults={"count": news.latest() + 1})

    assert [work.urgent for work in other.take()] == [True]


def test_shares_hold_between_processes_that_each_keep_their_own(site):
    batches = [
        make_batch(make_submitter(f"lab-{share}", share=share), array="1-100000", runtime="2s")
        for share in (1, 3)
    ]
    hosts, views, served = [FakeHost() for _ in range(2)], [None] * 2, Counter()
    settle()

    for turn in range(80):
        host, backlog._kept = hosts[turn % 2], views[turn % 2]
        work = host.sync([host.report(each) for each in host.held.values()], ahead=2).work
        views[turn % 2] = backlog._kept
        served.update(each.batch for each in work)

    assert served[batches[1].pk] / served[batches[0].pk] == pytest.approx(3, rel=0.1)
