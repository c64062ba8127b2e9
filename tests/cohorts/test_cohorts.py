"""Jobs of one batch that have needs of their own."""

from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard.wire import Outcome
from scheduler.batches import control, deleting, jobs
from scheduler.batches.why import explain
from scheduler.cohorts import cohorts
from scheduler.dispatch import backlog, syncing
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from scheduler.models import Batch, Cohort, CopyRequest, Regulation, Usage
from scheduler.reasons import in_words
from scheduler.regulation import passes
from scheduler.rounds import adding, closing
from scheduler.site import overview
from tests.boinc.running import Computer, make_plain_app
from tests.factories import FakeHost, make_app, make_batch, settle

GB = 10**9
IDLE = {"free_cpus": 8, "free_memory_bytes": 16 * GB}
RUNNERS = {"runners": ["plain"]}


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, open=True)


def add(batch, name, count=1, **needs):
    listed = [{"name": f"{name}-{n + 1}"} for n in range(count)]
    with Intake(batch.submitter) as intake:
        adding.add(batch, intake, {"jobs": listed, "needs": needs or None})


def names(work):
    return sorted(each.job for each in work)


def test_each_job_is_sent_with_its_own_needs_and_limits(batch):
    add(batch, "plain")
    add(batch, "big", cpus=4, memory="2GB", disk="3GB", gpus=1, time_limit="1h")

    plain, big = sorted(FakeHost(gpus=1).sync(free_gpus=1, **IDLE).work, key=lambda a: a.cpus)

    assert (plain.job, plain.memory_bytes, plain.gpus) == ("plain-1", 0, 0)
    assert (big.cpus, big.memory_bytes, big.disk_bytes, big.gpus) == (4, 2 * GB, 3 * GB, 1)
    assert (big.limits.seconds, big.limits.memory_bytes) == (3600, 2 * GB)
    assert overview.queue()["cpus_taken"] == 5


def test_a_host_is_packed_by_each_jobs_needs(batch, host):
    add(batch, "wide", 3, cpus=3)
    add(batch, "hungry", 9, memory="10GB")

    assert names(host.sync(**IDLE).work) == ["hungry-1", "wide-1", "wide-2"]


@pytest.mark.parametrize("kept", [0, 60])
def test_a_job_that_fits_no_host_holds_up_no_other_and_no_host(batch, host, monkeypatch, kept):
    monkeypatch.setattr(backlog, "KEPT_SECONDS", kept)
    monkeypatch.setattr(backlog, "_kept", None)
    add(batch, "huge", 30, cpus=64)
    add(batch, "small", 2, cpus=2)
    add(batch, "plain")

    first, second = host.sync(ahead=5, **IDLE), host.sync(ahead=5, **IDLE)

    assert (names(first.work), second.work) == (["plain-1", "small-1", "small-2"], [])
    assert min(first.ask_again_seconds, second.ask_again_seconds) > syncing.AT_ONCE_SECONDS


def test_why_names_the_jobs_that_fit_no_host_and_only_those(batch, host):
    add(batch, "small", cpus=2)
    add(batch, "huge", cpus=64)
    small, huge = jobs.page(batch)

    whole = explain(batch)

    assert in_words(whole.reason).startswith("For job huge-1 and those like it: Each job needs 64")
    assert whole.hosts == explain(batch, huge).hosts == {"fit": 0, "cpus": 1}
    assert explain(batch, huge).reason["code"] == "no_host_with_cpus"
    assert explain(batch, huge).job_reason["code"] == "job_next"
    assert explain(batch, small).reason["code"] == "hosts_busy"


def test_a_job_is_charged_for_its_own_cpus_and_teaches_only_its_kind(batch, host):
    add(batch, "wide", kind="wide", cpus=4)
    add(batch, "other", kind="other", cpus=64)

    host.finish(*host.take(), elapsed_seconds=10)

    batch.refresh_from_db()
    assert batch.submitter.ledger.fresh_work == Usage.objects.get().cpu_seconds == 40
    assert {c.kind: c.record.mean for c in batch.cohorts.all()} == {"wide": 10, "other": 0}
    assert batch.record.count == 0


def test_unlike_jobs_say_nothing_of_a_hosts_speed_and_get_no_copies(batch):
    one, other, now = FakeHost("one"), FakeHost("other"), timezone.now()
    add(batch, "job", 40, kind="any")
    for host, seconds in [(one, 1), (other, 50)] * 10:
        host.finish(*host.take(), elapsed_seconds=seconds)
    other.take(20)

    other.sync(now=now + timedelta(hours=2))
    one.sync(now=now + timedelta(hours=2))
    passes.run(now + timedelta(hours=2))

    assert one.row.record.speed == other.row.record.speed == 1
    assert not CopyRequest.objects.exists()


def test_a_stated_run_time_keeps_a_job_from_a_host_that_must_stop(batch, host):
    add(batch, "long", runtime="2h")
    add(batch, "short", runtime="1m")

    assert names(host.sync(seconds_left=600, **IDLE).work) == ["short-1"]
    closing.close(batch, actor=batch.submitter)
    passes.run(now := timezone.now())
    assert Batch.objects.get().eta > now + timedelta(hours=1)


def test_room_is_made_for_a_wide_job_among_narrow_ones(batch, host):
    add(batch, "narrow", 200, runtime="1m")
    host.sync(**IDLE)
    add(batch, "wide", cpus=8, runtime="1m")

    passes.run(timezone.now())
    host.finish(next(iter(host.held.values())))

    assert [drain.job.cpus for drain in Regulation.load().outlook.drains] == [8]
    assert explain(batch, jobs.named(batch, "wide-1")).reason["code"] == "making_room"


def test_a_retry_gives_new_needs_to_the_held_jobs_and_their_like_alone(batch, submitter):
    host = FakeHost(**RUNNERS)
    add(batch, "tight", 2, memory="1GB")
    host.finish(*host.take(), outcome=Outcome.OVER_MEMORY, exit_code=None)
    add(batch, "roomy", memory="8GB")
    add(batch, "plain")
    assert "having asked for 1 GB" in in_words(jobs.at(batch, 0).reason)

    assert control.retry(batch, actor=submitter, memory_bytes=2 * GB) == 1

    sent = {each.job: each.memory_bytes for each in host.take(9)}
    assert sent == {"tight-1": 2 * GB, "tight-2": 2 * GB, "roomy-1": 8 * GB, "plain-1": 0}


def test_with_nothing_to_run_again_a_retry_mends_the_jobs_that_fit_no_host(batch, host, submitter):
    add(batch, "huge", cpus=64)
    add(batch, "small", cpus=2)

    control.retry(batch, actor=submitter, cpus=6)

    assert {each.job: each.cpus for each in host.take(9)} == {"huge-1": 6, "small-1": 2}


def test_without_holds_a_job_over_its_limit_fails_and_failures_pause_nothing(batch):
    host = FakeHost(**RUNNERS)
    add(batch, "tight", memory="1GB", hold=False)
    host.finish(*host.take(), outcome=Outcome.OVER_MEMORY, exit_code=None)
    add(batch, "doomed", 30, hold=False)

    host.run_all(lambda assignment: {"exit_code": 1})

    batch.refresh_from_db()
    assert (batch.state, batch.failed) == ("active", 31)


def test_a_job_with_one_try_fails_at_once_though_another_host_could_run_it(batch, host, submitter):
    FakeHost("other")
    add(batch, "once", tries=1)
    add(batch, "thrice", kind="usual")

    host.sync(host.report(each, exit_code=1) for each in host.take(2))

    assert [job.state for job in jobs.page(batch)] == ["failed", "waiting"]
    control.retry(batch, actor=submitter, cpus=2)
    assert jobs.at(batch, 0).cohort.tries == 1


def test_a_failed_job_is_left_to_other_hosts_only_if_they_can_run_it(batch, host):
    FakeHost("small", cpus=2)
    add(batch, "wide", cpus=8)
    add(batch, "narrow", 2, kind="narrow")
    host.sync(host.report(each, exit_code=1) for each in host.take(9) if each.job != "narrow-2")

    reply = host.sync(ahead=5)

    assert names(reply.work) == ["wide-1"]
    assert reply.ask_again_seconds > syncing.AT_ONCE_SECONDS


def test_a_job_goes_to_no_host_before_its_apps_hook_has_prepared_it(submitter, host, tmp_path):
    hooks = "def prepare_job(job):\n    job.params['word'] = 'prepared'\n"
    make_app(tmp_path, 'name = "echo"\ncommand = ["echo", "{word}"]', hooks=hooks)
    batch = make_batch(submitter, app="echo", open=True, params={"word": "raw"})
    add(batch, "wide", cpus=2)

    early = host.sync(**IDLE)
    settle()

    assert (early.work, early.ask_again_seconds > syncing.AT_ONCE_SECONDS) == ([], True)
    assert [(each.command, each.cpus) for each in host.take()] == [(["echo", "prepared"], 2)]


def test_a_jobs_page_and_the_api_show_its_needs(batch, client, api):
    add(batch, "big", kind="align", cpus=4, memory="2GB", runtime="10m")
    client.force_login(batch.submitter)

    needs = api.get(f"/api/v1/batches/{batch.pk}/jobs/big-1/").json()["needs"]

    assert (needs["kind"], needs["cpus"], needs["runtime_seconds"]) == ("align", 4, 600)
    assert "<dt>Memory</dt><dd>2" in client.get(f"/batches/{batch.pk}/jobs/0/").text


def test_a_boinc_client_is_told_each_jobs_own_needs(submitter, tmp_path):
    make_plain_app(tmp_path)
    batch = make_batch(submitter, app="plain", open=True)
    add(batch, "small", memory="1MB")
    add(batch, "big", cpus=2, memory="2MB")

    tasks = Computer().take(2)

    told = {
        float(task.workunit.findtext("rsc_memory_bound")): task.version.findtext("avg_ncpus")
        for task in tasks
    }
    assert told == {1e6: "1", 2e6: "2"}


def test_too_many_different_needs_are_refused(batch, monkeypatch):
    monkeypatch.setattr(cohorts, "MAX_UNDER_WAY", 2)
    for name, cpus in [("a", 1), ("b", 2), ("again", 2)]:
        add(batch, name, cpus=cpus)

    with pytest.raises(Refusal, match="2 different needs"):
        add(batch, "c", cpus=3)


def test_cohorts_go_with_their_batch(batch):
    add(batch, "big", cpus=4)

    deleting.delete(batch)
    settle()

    assert not Cohort.objects.exists()
