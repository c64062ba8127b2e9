from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from batchyard.blueprints import BuildFailure
from scheduler.batches import control, why
from scheduler.environments import upkeep
from scheduler.hosts import standing
from scheduler.models import Host
from scheduler.policy.learning import HostRecord
from scheduler.reasons import in_words
from tests.environments.steps import build, builder, fail, tell, with_env
from tests.factories import make_batch


def state(batch):
    batch.refresh_from_db()
    return batch.state


def test_a_missing_package_pauses_the_batch_by_name_and_costs_nobody(submitter):
    batch, host = with_env(submitter, b"nunpy", array="1-3"), builder()

    fail(host, missing=["nunpy", "<b>"])

    assert state(batch) == "paused"
    assert "not found: nunpy. Check" in in_words(batch.reason)
    assert set(batch.jobs.values_list("state", "failures", "losses")) == {("waiting", 0, 0)}
    assert replace(Host.objects.get().record, uptime=0) == HostRecord()
    assert submitter.notices.get().code == "batch_paused"


def test_after_a_retry_the_host_tries_again(submitter):
    batch, host = with_env(submitter), builder()
    fail(host)

    control.retry(batch, actor=submitter)

    assert build(host, host.take()[0], numpy="2.0").accepted
    assert not batch.builds.get().failed


def test_another_idle_host_gets_a_turn_first(submitter):
    batch, first, second = with_env(submitter, array="1-9"), builder("first"), builder("second")
    [queued] = first.take()

    fail(first, missing=["numpy"])
    assert state(batch) == "active"
    assert first.take() == []
    assert tell(first, queued).blueprint is None

    fail(second, "Connection refused", own_trouble=True)
    assert (state(batch), batch.reason["code"]) == ("paused", "env_packages_missing")


def test_a_faulty_file_waits_for_no_busy_host_but_a_hosts_trouble_does(submitter):
    make_batch(submitter)
    builder("busy", cpus=1).take()
    host, troubled = builder(), with_env(submitter)

    fail(host, own_trouble=True)
    faulty = with_env(submitter, b"nunpy")
    fail(host)

    assert (state(troubled), state(faulty)) == ("active", "paused")


def test_three_hosts_are_believed_unless_they_are_foreign(submitter):
    batch, _idle = with_env(submitter, reach="foreign"), builder("idle")

    for pool, expected in (("foreign", "active"), ("home", "paused")):
        for number in range(3):
            assert state(batch) == "active"
            fail(builder(f"{pool}-{number}", pool))
        assert state(batch) == expected


def test_hosts_that_cannot_build_the_lock_stop_no_host_that_has(submitter):
    batch, able = with_env(submitter, array="1-9"), builder("able")
    build(able, able.take()[0], numpy="2.0")

    for number in range(4):
        fail(builder(f"old-{number}"), missing=["numpy==2.0"])

    assert state(batch) == "active"


def test_a_lock_that_no_host_can_build_any_more_points_to_fresh_versions(submitter):
    first, host = with_env(submitter), builder()
    build(host, work := host.take()[0], numpy="2.0")
    host.finish(work)
    later = make_batch(submitter, again=first.pk)

    fail(host, missing=["numpy==2.0"])

    assert state(later) == "paused"
    assert "--fresh-env" in in_words(later.reason)


def test_a_host_with_trouble_is_tried_again_later(submitter, admin):
    batch, host, other = with_env(submitter), builder(), builder("other")
    fail(host, "No space left on device", own_trouble=True)
    standing.drain(Host.objects.filter(pk=other.row.pk), actor=admin)

    upkeep.tidy(timezone.now())
    assert state(batch) == "active"
    assert why.explain(batch).reason["code"] == "env_awaits_host"
    upkeep.tidy(timezone.now() + timedelta(minutes=16))
    assert host.take()


def test_a_failure_during_a_pause_is_only_noted(submitter):
    batch, host = with_env(submitter), builder()
    [work] = host.take()
    control.pause(batch, actor=submitter)

    tell(host, work, failure=BuildFailure("\0" * 10**6))

    assert (state(batch), batch.reason, batch.barred) == ("paused", None, None)
    assert len(batch.builds.get().log) == 20_000
