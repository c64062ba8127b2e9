"""The more hosts there are, the more seldom each calls, and none is taken for gone meanwhile."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard import wire
from scheduler.dispatch import news, pacing, silence
from scheduler.dispatch.models import AttemptState, News
from scheduler.hosts.models import Client, Host
from scheduler.reasons import in_words
from scheduler.site import sweeps
from tests.factories import FakeHost, make_batch


def crowd(**counts):
    News.objects.update_or_create(pk=1, defaults=counts)


def test_the_sweep_counts_the_hosts_that_are_in_touch(submitter, host):
    make_batch(submitter, array="1-2")
    host.take(2)
    _idle, _idle_too, boinc, silent, revoked = (FakeHost().row for _ in range(5))
    Host.objects.filter(pk=boinc.pk).update(client=Client.BOINC)
    Host.objects.filter(pk=silent.pk).update(last_seen=timezone.now() - timedelta(hours=1))
    revoked.revoke()

    sweeps.sweep(timezone.now())

    assert News.objects.values_list("idle_hosts", "busy_hosts", "boinc_hosts").get() == (2, 1, 1)


def test_a_small_pool_keeps_the_usual_heartbeat(host):
    crowd(idle_hosts=100, busy_hosts=400)

    assert host.sync().ask_again_seconds == pacing.HEARTBEAT_SECONDS
    assert Host.objects.get().due_at is None


def test_one_of_many_idle_hosts_calls_seldom_and_stays_online(host, settings):
    crowd(idle_hosts=10_000)
    now = timezone.now()

    pause = host.sync(free_cpus=1, now=now).ask_again_seconds

    assert pause == pytest.approx(10_000 / pacing.IDLE_HEARTBEATS, rel=0.25)
    late = now + timedelta(seconds=pause + settings.HOST_LEASE_SECONDS)
    assert Host.objects.online(late - timedelta(seconds=1)).exists()
    assert not Host.objects.online(late + timedelta(seconds=1)).exists()


def test_a_host_that_takes_work_among_idle_ones_is_missed_as_soon_as_ever(
    submitter, host, settings
):
    batch = make_batch(submitter)
    crowd(idle_hosts=10_000)
    now = timezone.now()

    reply = host.sync(ahead=1, now=now)
    silence.give_up_on_silent_hosts(now + timedelta(seconds=settings.HOST_LEASE_SECONDS + 1))

    assert reply.ask_again_seconds == pacing.HEARTBEAT_SECONDS
    assert batch.jobs.get().attempts.get().state == AttemptState.LOST


def test_one_of_many_busy_hosts_keeps_its_work_between_calls(submitter, host):
    batch = make_batch(submitter)
    crowd(busy_hosts=1_000_000)
    now = timezone.now()

    pause = host.sync(ahead=1, now=now).ask_again_seconds
    silence.give_up_on_silent_hosts(now + timedelta(seconds=pause))

    assert pause == pytest.approx(pacing.LONGEST_SECONDS, rel=0.25)
    assert batch.jobs.get().attempts.get().state == AttemptState.RUNNING


@pytest.mark.parametrize(("hosts", "pause"), [(10, 1), (9000, 9000 / pacing.POLLS)])
def test_hosts_without_a_seat_poll_by_their_number(db, monkeypatch, hosts, pause):
    crowd(idle_hosts=hosts)
    monkeypatch.setattr(news, "_seats", threading.Semaphore(0))

    assert news.wait(news.latest(), 20).pause_seconds == pytest.approx(pause, rel=0.25)


def test_a_hosts_trouble_lasts_while_it_tells_of_it(host):
    host.sync(trouble=wire.DISK_FULL)
    assert in_words(Host.objects.get().trouble).startswith("Its disk is full")

    host.sync(trouble="one that a newer agent knows")
    assert Host.objects.get().trouble is None
