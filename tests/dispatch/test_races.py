"""Real threads, each with its own connection."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection
from django.utils import timezone

from batchyard import wire
from scheduler.batches import control, deleting, lifecycle, submitting
from scheduler.batches.models import Batch
from scheduler.dispatch import silence, syncing
from scheduler.dispatch.models import Attempt
from scheduler.files.intake import Intake
from tests.batches.helpers import counts, used
from tests.factories import FakeHost, make_batch

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.usefixtures("kept_backlog")]


def together(*actions):
    start = threading.Barrier(len(actions))

    def run(action):
        start.wait()
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))


def test_a_write_outside_a_transaction_waits_for_as_long_as_its_turn_takes(submitter):
    """Left to SQLite's busy timeout, it would hardly ever find the database free."""
    batch, locked = make_batch(submitter), threading.Event()

    def hold():
        with lifecycle.changing(batch):
            locked.set()
            time.sleep(0.1)

    def rename():
        if connection.vendor == "sqlite":
            connection.cursor().execute("PRAGMA busy_timeout = 0")
        locked.wait()
        return Batch.objects.filter(pk=batch.pk).update(name="late")

    assert together(hold, rename) == [None, 1]
    assert Batch.objects.get().name == "late"


def work_off(host, size=23):
    taken, work = [], host.take(size)
    while work:
        taken += work
        work = host.sync([host.report(w, {"out": b"1"}) for w in work], ahead=size).work
    return taken


def workers(count):
    return [partial(work_off, FakeHost()) for _ in range(count)]


def test_racing_hosts_never_get_a_job_twice(submitter, outsider):
    batches = [make_batch(submitter, array="1-600")]
    batches += [make_batch(who, array="1-50") for who in (outsider, submitter, outsider)]

    taken = [(work.batch, work.job) for share in together(*workers(6)) for work in share]

    assert len(taken) == len(set(taken)) == 750
    assert all(counts(batch) == {"succeeded": batch.total} for batch in batches)
    assert submitter.notices.filter(code="batch_finished").count() == 2


def test_hosts_race_safely_with_cancelling_deleting_and_the_sweep(submitter, outsider):
    cancelled, deleted = (make_batch(submitter, array="1-100000") for _ in range(2))
    kept = make_batch(outsider, array="1-200")
    revoked = FakeHost()
    revoked.take(30)
    revoked.row.revoke()

    together(
        *workers(4),
        partial(control.cancel, cancelled, actor=submitter),
        partial(deleting.delete, deleted),
        partial(silence.give_up_on_silent_hosts, timezone.now()),
    )
    work_off(FakeHost())

    assert counts(kept) == {"succeeded": 200}
    assert used(submitter) == counts(cancelled).get("succeeded", 0)


def test_a_request_that_overtakes_itself_claims_once(submitter, host):
    make_batch(submitter, array="1-100")
    request = wire.SyncRequest(wire.VERSION, "same", ahead=5)

    replies = together(*[partial(syncing.sync, host.row, request, timezone.now())] * 3)

    assert replies[0].work == replies[1].work == replies[2].work
    assert Attempt.objects.count() == 5


def test_retries_at_the_same_moment_run_each_job_once(submitter, host):
    batch = make_batch(submitter, array="1-5")
    host.run_all(lambda work: {"exit_code": 1})

    clicks = together(*[lambda: control.retry(Batch.objects.get(), actor=submitter)] * 3)

    assert (sorted(clicks), counts(batch)) == ([0, 0, 5], {"waiting": 5})


def test_one_submission_sent_three_times_at_once_makes_one_batch(submitter):
    def submit():
        with Intake(submitter) as intake:
            keys = {"command": "true", "files": [{"name": "a", "content": "123"}]}
            return submitting.submit(intake, keys, idempotency_key="once")

    assert set(together(submit, submit, submit)) == {Batch.objects.get()}
    assert used(submitter) == 3
