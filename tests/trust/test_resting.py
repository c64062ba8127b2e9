from datetime import timedelta

import pytest
from django.test import TestCase
from django.urls import reverse
from django.utils import timezone

from batchyard import wire
from scheduler.hosts import hindrances, standing
from scheduler.hosts.models import Host
from tests.factories import FakeHost, make_batch
from tests.pages.reading import words
from tests.trust.steps import reasons, sibling_of

BROKEN = [{"exit_code": 127}, {"outcome": wire.Outcome.HOST_ERROR}]


def fail_all(host, how=BROKEN[0]):
    """Fail jobs at once, and ask for more with each report, until none come. Returns how many."""
    count, work = 0, host.take(4)
    while work:
        count += len(work)
        work = host.sync([host.report(each, **how) for each in work], ahead=4).work or host.take(4)
    return count


def succeed(host, count):
    host.sync([host.report(each) for each in host.take(count)])


def rest_of(host):
    host.row.refresh_from_db()
    return (host.row.resting_until - timezone.now()).total_seconds()


def let_its_rest_end(host):
    Host.objects.filter(pk=host.row.pk).update(resting_until=timezone.now())
    host.row.refresh_from_db()


@pytest.fixture
def rested(submitter, host):
    """A host that has just been rested. ``host`` is sound, and a batch has more for both."""
    make_batch(submitter, array="1-100")
    broken = FakeHost("broken")
    fail_all(broken)
    succeed(host, 10)
    assert not broken.take()
    return broken


@pytest.mark.parametrize("how", BROKEN)
def test_one_broken_host_of_twenty_fails_no_job_and_is_rested(submitter, how):
    batch = make_batch(submitter, array="1-1000")
    broken, *sound = (FakeHost(f"host-{n}") for n in range(20))

    failures = 0
    for host in sound:
        failures += fail_all(broken, how)
        succeed(host, 53)

    batch.refresh_from_db()
    assert (batch.succeeded, failures) == (1000, 10)
    assert hindrances.of(broken.row)["code"] == "host_resting"


def test_rest_is_explained_in_the_list_of_hosts(rested, submitter, client):
    client.force_login(submitter)
    assert "Jobs keep going wrong on this host" in words(client.get(reverse("hosts")))


def test_rested_host_gets_one_job_and_rests_twice_as_long_if_that_fails(rested, host):
    assert rest_of(rested) == pytest.approx(300, abs=60)
    let_its_rest_end(rested)
    assert fail_all(rested) == 1

    succeed(host, 1)
    assert not rested.take()
    assert rest_of(rested) == pytest.approx(600, abs=60)


def test_mended_host_is_given_its_fill_again(rested, admin):
    standing.put_back(Host.objects.all(), actor=admin)
    rested.row.refresh_from_db()
    succeed(rested, 8)
    assert len(rested.take(20)) == 20


def test_jobs_that_fail_everywhere_rest_nobody(submitter, hosts):
    batch = make_batch(submitter, array="1-20")
    while sum(map(fail_all, hosts)):
        pass
    batch.refresh_from_db()
    assert batch.failed == 20
    assert not Host.objects.exclude(resting_until=None)


def test_broken_hosts_of_one_owner_do_not_go_on_through_a_quorum_batch(submit, hosts):
    batch = submit(200)
    for sound in hosts[1:]:  # Or the batch would pause itself.
        succeed(sound, 1)
    siblings = [hosts[0], sibling_of(hosts[0])]
    for host in siblings * 4:
        fail_all(host)
    assert batch.jobs.filter(failures__gt=0).count() == 20


def test_failed_job_is_left_to_others_but_not_for_ever(submitter, hosts):
    batch = make_batch(submitter)
    assert fail_all(hosts[0]) == 1
    assert reasons(batch)[1] == "job_awaits_other_host"

    later = timezone.now() + timedelta(seconds=601)
    Host.objects.update(last_seen=later)
    assert hosts[0].take(now=later)


def test_host_whose_results_are_all_wrong_is_rested(submit, hosts):
    submit(11)
    with TestCase.captureOnCommitCallbacks(execute=True):
        for host, data in zip(hosts, (b"lie", b"right", b"right"), strict=True):
            host.sync([host.report(each, {"out": data}) for each in host.take(10)])
    assert rest_of(hosts[0]) == pytest.approx(300, abs=60)
    assert not hosts[0].take()
