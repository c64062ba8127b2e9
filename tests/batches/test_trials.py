"""Trying a few jobs before the rest."""

import pytest
from django.utils import timezone

from scheduler.batches import control, jobs, trials, why
from scheduler.dispatch import news
from scheduler.reasons import in_words
from scheduler.regulation import passes
from scheduler.site import sweeps
from scheduler.submitters.models import Notice
from tests.batches.helpers import counts, set_quota
from tests.factories import FakeHost, make_app, make_batch, settle


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, array="1-30", trial=3, cpus=2)


def test_only_the_sample_runs_and_then_the_batch_pauses_and_says_so(submitter, host, batch):
    assert [work.job for work in host.run_all()] == ["1", "2", "3"]

    assert counts(batch) == {"succeeded": 3, "held": 27}
    assert batch.paused_itself
    assert "The trial of 3 jobs succeeded" in in_words(why.explain(batch).reason)
    assert batch.events.latest("pk").reason == batch.reason
    assert submitter.notices.get(code=Notice.Code.BATCH_PAUSED).values["reason"] == batch.reason


def test_resuming_lets_the_rest_go(submitter, host, batch):
    host.run_all()

    control.resume(batch, actor=submitter)
    host.run_all()

    assert counts(batch) == {"succeeded": 30}
    assert (batch.state, batch.reason, trials.report(batch).ended) == ("finished", None, True)


def test_the_report_projects_the_sample_onto_the_batch(submitter, outsider, host, batch):
    for number, work in enumerate(host.take(3), 1):
        figures = {"elapsed_seconds": 10 * number, "peak_memory_bytes": 1000 * number}
        host.finish(work, {"out": b"x" * 90 * number}, stdout=b"y" * 10 * number, **figures)
    set_quota(submitter, 5000)
    batch.refresh_from_db()

    report = trials.report(batch, submitter)

    figures = [(s.seconds, s.peak_memory_bytes, s.output_bytes) for s in report.samples]
    assert figures == [(10, 1000, 100), (20, 2000, 200), (30, 3000, 300)]
    assert report.projection == trials.Projection(20, 1200, 3000, 6000, 5400, 4400, fits=False)
    assert trials.report(batch, outsider).projection.room_bytes is None


def test_retrying_a_failed_sample_stays_a_trial(submitter, host, batch):
    host.run_all(lambda work: {"exit_code": int(work.job == "2")})
    batch.refresh_from_db()
    assert batch.reason == {"code": "trial_failed", "count": 1}

    control.retry(batch, actor=submitter)

    assert [work.job for work in host.run_all()] == ["2"]
    assert counts(batch) == {"succeeded": 3, "held": 27}
    assert batch.reason["code"] == "trial_passed"


def test_pausing_and_resuming_within_a_trial_does_not_end_it(submitter, host, batch):
    control.pause(batch, actor=submitter)
    control.resume(batch, actor=submitter)
    sample = host.take(30)
    control.pause(batch, actor=submitter)

    host.sync(host.report(work) for work in sample)

    assert counts(batch) == {"succeeded": 3, "held": 27}
    assert batch.paused_itself


def test_a_batch_on_trial_can_be_cancelled(submitter, host, batch):
    host.take(1)

    assert control.cancel(batch, actor=submitter) == 30
    assert counts(batch) == {"cancelled": 30}


def test_a_batch_no_larger_than_its_trial_just_runs(submitter, host):
    batch = make_batch(submitter, array="1-3", trial=3)

    host.run_all()

    batch.refresh_from_db()
    assert (batch.state, trials.report(batch)) == ("finished", None)


def test_a_trial_leaves_the_rest_of_a_host_to_others(outsider, host, batch):
    other = make_batch(outsider, array="1-30")

    work = host.take(20)

    assert [w.batch for w in work].count(other.pk) == 17


def test_idle_hosts_are_not_woken_during_a_trial(host, batch, django_capture_on_commit_callbacks):
    host.take(3)
    before = news.latest()

    with django_capture_on_commit_callbacks(execute=True):
        reply = FakeHost("idle").sync(free_cpus=8, ahead=10)

    assert (reply.work, reply.ask_again_seconds, news.latest()) == ([], 5, before)


def test_a_trial_promises_no_end_and_says_why_the_rest_wait(host, batch):
    host.take(3)
    passes.run(timezone.now())
    batch.refresh_from_db()

    answer = why.explain(batch, jobs.at(batch, 10))

    assert batch.eta is None
    assert (answer.reason["code"], answer.job_reason["code"]) == ("trial_running", "job_held")


def test_hooks_make_a_batch_and_prepare_only_its_sample(submitter, host, tmp_path):
    hooks = """
        def prepare_batch(batch):
            for number in range(8):
                batch.add_job(f"part-{number}")

        def prepare_job(job):
            pass
    """
    make_app(tmp_path, 'name = "parts"\ntitle = "Parts"\ncommand = ["true"]', hooks=hooks)
    batch = make_batch(submitter, app="parts", trial=2)
    settle()
    settle()

    assert not sweeps.unfinished(timezone.now())["prepare_jobs"]
    assert len(host.run_all()) == 2
    control.resume(batch, actor=submitter)
    settle()
    assert len(host.run_all()) == 6
