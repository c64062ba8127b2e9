"""A batch whose first jobs all fail pauses itself, and no other does."""

from django.utils import timezone

from batchyard import wire
from scheduler.batches import control
from scheduler.dispatch import syncing
from scheduler.dispatch.models import Attempt
from scheduler.files.intake import Intake
from scheduler.hosts.models import Standing
from scheduler.reasons import in_words
from scheduler.rounds import adding
from scheduler.submitters.models import Notice
from tests.batches.helpers import counts
from tests.factories import FakeHost, make_app, make_batch, settle

FAILURE = {"exit_code": 1, "stderr": b"No module named numpy\n"}


def work_through(hosts, result, rounds=12):
    """The hosts take turns to end what they hold and fill their CPUs. None means still running."""
    for _ in range(rounds):
        for host in hosts:
            ended = [(work, result(host, work)) for work in host.held.values()]
            reports = [host.report(work, **how) for work, how in ended if how is not None]
            host.sync(reports, free_cpus=host.row.cpus - len(host.held) + len(reports))


def state_of(batch):
    batch.refresh_from_db()
    return batch.state


def test_ten_thousand_failing_jobs_pause_early_and_name_the_cause(submitter):
    batch = make_batch(submitter, array="1-10000")

    work_through([FakeHost(), FakeHost(), FakeHost()], lambda host, work: FAILURE)

    assert state_of(batch) == "paused"
    assert Attempt.objects.count() <= 100
    assert " said “No module named numpy”." in in_words(batch.reason)
    assert submitter.notices.filter(code=Notice.Code.BATCH_PAUSED).count() == 1


def test_a_host_that_fetched_far_ahead_is_told_to_hand_the_rest_back(submitter, host):
    batch = make_batch(submitter, array="1-10000")
    work = host.take(300)
    held = [wire.Held(w.attempt, started=number < 8) for number, w in enumerate(work[12:])]
    reports = [host.report(w, **FAILURE) for w in work[:12]]
    request = wire.SyncRequest(wire.VERSION, "r", ahead=12, held=held, reports=reports)

    reply = syncing.sync(host.row, request, timezone.now())

    assert (state_of(batch), reply.work) == ("paused", [])
    assert reply.hand_back == [w.attempt for w in work[20:]]


def test_a_drained_host_gets_nothing_and_hands_back_what_it_has_not_started(submitter, host):
    make_batch(submitter, array="1-10")
    started, queued = (work.attempt for work in host.take(2))
    host.row.standing = Standing.DRAINED
    held = [wire.Held(started), wire.Held(queued, started=False)]

    request = wire.SyncRequest(wire.VERSION, "r", free_cpus=7, held=held)
    reply = syncing.sync(host.row, request, timezone.now())

    assert (reply.work, reply.stop, reply.hand_back) == ([], [], [queued])


def test_one_job_in_five_failing_long_before_any_succeeds_pauses_nothing(submitter):
    batch = make_batch(submitter, array="1-1000")
    hosts = [FakeHost(cpus=50), FakeHost(cpus=50)]

    work_through(hosts, lambda host, work: None if int(work.job) % 5 else FAILURE, rounds=5)

    assert (state_of(batch), batch.succeeded) == ("active", 0)
    assert batch.failed >= 20


def test_one_success_is_enough(submitter, host):
    batch = make_batch(submitter, array="1-40")

    work_through([host], lambda host, work: {} if work.job == "1" else FAILURE, rounds=20)

    assert counts(batch) == {"succeeded": 1, "failed": 39}


def test_a_broken_host_does_not_pause_a_batch_that_runs_on_a_good_one(submitter):
    batch = make_batch(submitter, array="1-1000")
    broken, good = FakeHost(cpus=32), FakeHost(cpus=1)
    work_through([broken], lambda host, work: FAILURE, rounds=2)

    work_through([good, broken], lambda host, work: FAILURE if host is broken else None, rounds=4)

    assert state_of(batch) == "active"


def test_jobs_that_still_run_count_by_their_own_cpus(submitter):
    batch, host = make_batch(submitter, open=True, cpus=32), FakeHost(cpus=32)
    with Intake(submitter) as intake:
        adding.add(batch, intake, {"jobs": [{}] * 100, "needs": {"cpus": 1}})
    work = host.sync(free_cpus=32).work

    host.sync(host.report(each, **FAILURE) for each in work[:12])
    assert state_of(batch) == "active"
    host.sync(host.report(each, **FAILURE) for each in work[12:20])
    assert state_of(batch) == "paused"


def test_a_tiny_batch_just_finishes(submitter, host):
    batch = make_batch(submitter, array="1-20")

    host.run_all(lambda work: FAILURE)

    assert (counts(batch), batch.state) == ({"failed": 20}, "finished")


def test_resume_and_retry_each_give_a_fresh_chance(submitter, host):
    batch = make_batch(submitter, array="1-1000")

    for go_on in (control.resume, control.retry):
        work_through([host], lambda host, work: FAILURE)
        assert state_of(batch) == "paused"
        go_on(batch, actor=submitter)
        work_through([host], lambda host, work: FAILURE, rounds=2)
        assert (state_of(batch), batch.reason) == ("active", None)


def test_jobs_that_were_running_at_the_pause_do_not_spoil_the_fresh_chance(submitter):
    host = FakeHost(cpus=15)
    batch = make_batch(submitter, array="1-1000")
    work = host.take(45)
    host.sync(host.report(w, **FAILURE) for w in work[:20])
    assert state_of(batch) == "paused"
    control.resume(batch, actor=submitter)

    host.sync(host.report(w, **FAILURE) for w in work[20:])

    assert state_of(batch) == "active"


def test_retry_goes_on_with_a_batch_that_paused_before_any_job_ran_out_of_tries(submitter, host):
    batch = make_batch(submitter, array="1-100")
    host.run_all(lambda work: FAILURE)
    assert (counts(batch), batch.state) == ({"waiting": 100}, "paused")

    control.retry(batch, actor=submitter)

    assert state_of(batch) == "active"


def test_a_hook_that_fails_every_job_pauses_the_batch(submitter, tmp_path):
    hooks = """
        from batchyard.hooks import Reject

        def prepare_job(job):
            raise Reject("No reference genome.")
    """
    make_app(tmp_path, 'name = "picky"\ntitle = "Picky"\ncommand = ["true"]', hooks=hooks)
    batch = make_batch(submitter, app="picky", array="1-500")

    settle()
    settle(batch)

    assert batch.failed <= 110
    assert "No reference genome." in in_words(batch.reason)
