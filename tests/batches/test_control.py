import pytest

from scheduler.batches import control, deleting, jobs, lifecycle
from scheduler.batches.lifecycle import BatchMove
from scheduler.batches.models import Batch
from scheduler.dispatch.fates import MAX_FAILURES
from scheduler.errors import Conflict, NotFound
from tests.batches.helpers import counts, used, zip_of
from tests.factories import make_batch, settle


def batch_that_is(state, submitter, host):
    if state in ("preparing", "rejected"):
        batch = make_batch(submitter, each=[("in.zip", zip_of({"a": "1"}))])
    else:
        batch = make_batch(submitter, files=[("a", b"1")])
    match state:
        case "rejected":
            with lifecycle.changing(batch):
                lifecycle.move_batch(batch, BatchMove.REJECT)
        case "paused":
            control.pause(batch, actor=submitter)
        case "cancelled":
            control.cancel(batch, actor=submitter)
        case "finished":
            host.run_all(lambda work: {"exit_code": 1, "stderr": b"no"})
    return batch


ACTIONS = (control.pause, control.resume, control.cancel, control.retry)
AFTER = {  # None means refused.
    "preparing": (None, None, "cancelled", None),
    "rejected": (None, None, None, None),
    "active": ("paused", "active", "cancelled", "active"),
    "paused": ("paused", "active", "cancelled", "paused"),
    "finished": (None, None, None, "active"),
    "cancelled": (None, None, "cancelled", None),
}


@pytest.mark.parametrize("state", AFTER)
def test_each_action_done_twice_moves_a_batch_once_or_is_refused(submitter, host, state):
    def after(action):
        batch = batch_that_is(state, submitter, host)
        try:
            action(batch, actor=submitter)
        except Conflict:
            return None
        events = batch.events.count()
        action(batch, actor=submitter)
        assert batch.events.count() == events
        return Batch.objects.get(pk=batch.pk).state

    assert tuple(map(after, ACTIONS)) == AFTER[state]


@pytest.mark.parametrize("state", AFTER)
def test_a_batch_can_be_deleted_in_any_state(submitter, host, state):
    batch = batch_that_is(state, submitter, host)

    deleting.delete(batch)

    assert (used(submitter), host.take()) == (0, [])
    with pytest.raises(NotFound):
        control.cancel(batch, actor=submitter)


def test_pausing_lets_running_jobs_end_and_starts_no_more(submitter, host):
    batch = make_batch(submitter, array="1-2")
    [running] = host.take()

    control.pause(batch, actor=submitter)
    reply = host.sync(ahead=5)
    host.finish(running)
    control.resume(batch, actor=submitter)

    assert (reply.work, reply.stop) == ([], [])
    assert [work.job for work in host.take(5)] == ["2"]


def test_a_paused_batch_finishes_with_its_last_running_job(submitter, host):
    batch = make_batch(submitter)
    [running] = host.take()
    control.pause(batch, actor=submitter)

    host.finish(running)

    assert (counts(batch), batch.state) == ({"succeeded": 1}, "finished")
    assert submitter.notices.get().code == "batch_finished"


def test_cancelling_keeps_results_and_stops_what_runs(submitter, host):
    batch = make_batch(submitter, array="1-4")
    done, running, ending = host.take(3)
    host.finish(done, {"out": b"12345"})
    late = host.report(ending, {"big": b"x" * 20_000})

    cancelled = control.cancel(batch, actor=submitter)
    reply = host.sync([late], ahead=5)

    assert (reply.stop, reply.refused, reply.work) == ([running.attempt], [ending.attempt], [])
    assert (cancelled, counts(batch)) == (3, {"succeeded": 1, "cancelled": 3})
    assert used(submitter) == 5


@pytest.mark.parametrize("purged", [False, True])
def test_deleting_stops_what_runs(submitter, host, purged):
    batch = make_batch(submitter, array="1-2")
    running, ending = host.take(2)
    deleting.delete(batch)
    if purged:
        settle()

    reply = host.finish(ending, {"out": b"1"})

    assert (reply.stop, reply.refused, used(submitter)) == ([running.attempt], [ending.attempt], 0)


def test_a_double_click_on_retry_runs_the_37_failed_jobs_once(submitter, host):
    bad = {str(n * 27) for n in range(1, 38)}
    batch = make_batch(submitter, array="1-1000")
    host.run_all(lambda w: {"exit_code": 1, "stderr": w.attempt.encode()} if w.job in bad else {})

    clicks = [control.retry(batch, actor=submitter), control.retry(batch, actor=submitter)]
    again = host.run_all(lambda work: {"stderr": work.attempt.encode()})

    assert clicks == [37, 0]
    assert sorted(work.job for work in again) == sorted(bad)
    assert (counts(batch), batch.state) == ({"succeeded": 1000}, "finished")
    tries = jobs.named(batch, "27").tries
    assert [a.state for a in tries] == ["failed"] * MAX_FAILURES + ["accepted"]
    assert all(a.outputs.get().open().read() == a.key.encode() for a in tries)


def test_a_retried_job_has_all_its_tries_again(submitter, host):
    batch = batch_that_is("finished", submitter, host)

    control.retry(batch, actor=submitter)

    assert len(host.run_all(lambda work: {"exit_code": 1})) == MAX_FAILURES
