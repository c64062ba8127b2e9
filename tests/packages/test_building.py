from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.test import TestCase
from django.utils import timezone

from scheduler.batches import control, deleting
from scheduler.batches.models import Batch
from scheduler.packages import building, daily, manifests, zips
from scheduler.packages.models import Package, PackageFile
from scheduler.site import sweeps
from scheduler.site.models import SiteSettings
from tests.api.calls import unzipped, url_of, used
from tests.factories import make_batch, settle

MIDNIGHT = datetime(2030, 5, 1, tzinfo=UTC)


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, array="1-4", outputs=["o"])


def finish(host, count=1):
    for job in host.take(count):
        host.finish(job, {"o": b"result"})


def fresh(batch):
    return Batch.objects.get(pk=batch.pk)


def contents(batch):
    """The jobs in each package."""
    files = (unzipped(b"".join(zips.of_package(package))) for package in batch.packages.all())
    return [[name.removesuffix("/o") for name in each if name.endswith("/o")] for each in files]


def tidy_at(**time):
    with (
        time_machine.travel(MIDNIGHT + timedelta(**time)),
        TestCase.captureOnCommitCallbacks(execute=True),
    ):
        sweeps.tidy(timezone.now())


def test_each_day_at_the_set_hour_what_is_new_is_packaged(batch, host):
    SiteSettings.objects.update_or_create(pk=1, defaults={"package_hour": 9})
    finish(host, 2)
    tidy_at(hours=0)
    tidy_at(hours=8, minutes=59)
    assert contents(batch) == []

    tidy_at(hours=9)
    finish(host)
    tidy_at(hours=23)
    assert contents(batch) == [["1", "2"]]

    tidy_at(days=1, hours=9)
    tidy_at(days=2, hours=9)
    assert contents(batch) == [["1", "2"], ["3"]]


def test_a_round_missed_while_the_server_was_down_is_made_up(batch, host):
    tidy_at(hours=0)
    finish(host)

    tidy_at(days=3, hours=1)

    assert contents(batch) == [["1"]]


def test_the_hour_is_that_of_the_sites_time_zone(site, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    daily.is_due(MIDNIGHT)

    assert [daily.is_due(MIDNIGHT + timedelta(hours=h)) for h in (20, 21)] == [False, True]


def test_a_batch_is_packaged_when_it_finishes_for_no_quota_and_its_submitter_told(
    submitter, batch, host
):
    with TestCase.captureOnCommitCallbacks(execute=True):
        finish(host, 4)

    assert contents(batch) == [["1", "2", "3", "4"]]
    assert used(submitter) == 4 * len(b"result")
    assert [notice.code for notice in submitter.notices.all()] == ["batch_finished"]


def test_a_cancelled_batch_is_packaged_with_what_it_has(submitter, batch, host):
    finish(host)

    control.cancel(batch, actor=submitter)
    settle()

    assert contents(batch) == [["1"]]


def test_package_now_takes_what_is_new_and_says_when_nothing_is(api, batch, host):
    finish(host)

    first = api.post(url_of(batch, "packages/"))
    settle()
    second = api.post(url_of(batch, "packages/"))
    settle()

    assert (first.status_code, first.json(), second.json()) == (202, {"due": True}, {"due": False})
    assert contents(batch) == [["1"]]


def test_package_now_makes_one_package_though_results_keep_arriving(batch, host):
    finish(host)
    building.request(batch)
    read = fresh(batch)
    finish(host)

    building.build(read)
    settle()

    assert contents(batch) == [["1"]]


def test_results_that_finish_a_batch_during_its_packaging_get_the_next(batch, host):
    finish(host)
    read = fresh(batch)
    finish(host, 3)

    building.build(read)
    settle()

    assert contents(batch) == [["1"], ["2", "3", "4"]]


def test_a_task_that_runs_twice_packages_each_result_once(batch, host):
    finish(host)
    first = fresh(batch)
    finish(host)
    second = fresh(batch)

    building.build(first)
    assert building.build(second) is None
    building.build(second)

    assert contents(batch) == [["1"], ["2"]]


def test_a_task_killed_as_it_saves_leaves_no_part_of_a_package(batch, host, monkeypatch):
    finish(host, 4)

    def die(*args, **kwargs):
        raise SystemExit

    with monkeypatch.context() as killed:
        killed.setattr(building.quota, "change", die)
        with pytest.raises(SystemExit):
            building.build(fresh(batch))
    assert (Package.objects.count(), PackageFile.objects.count()) == (0, 0)
    settle()

    assert contents(batch) == [["1", "2", "3", "4"]]


def test_a_retried_job_is_in_the_package_after_its_success(submitter, batch, host):
    failing = host.take()
    finish(host, 3)
    while failing:
        host.finish(failing[0], exit_code=1)
        failing = host.take()
    settle()

    control.retry(batch, actor=submitter)
    finish(host)
    settle()

    assert contents(batch) == [["2", "3", "4"], ["1"]]


def test_each_submitter_gets_one_message_a_day_for_all_new_packages(
    submitter, outsider, batch, host
):
    other = make_batch(submitter)
    make_batch(outsider)
    host.run_all()
    settle()

    daily.run(MIDNIGHT)
    daily.run(MIDNIGHT + timedelta(days=1))

    [notice] = submitter.notices.filter(code="new_packages")
    listed = [(package["batch"], package["jobs"]) for package in notice.values["packages"]]
    assert listed == [(batch.pk, 4), (other.pk, 1)]
    assert outsider.notices.filter(code="new_packages").count() == 1


def test_one_batch_that_cannot_be_packaged_costs_the_others_nothing(
    submitter, batch, host, monkeypatch
):
    finish(host)
    deleted = make_batch(submitter, array="1-9", outputs=["o"], priority=1)
    finish(host)
    other = make_batch(submitter, array="1-9", outputs=["o"], priority=2)
    finish(host)
    chunks = manifests.chunks

    def troubled(of, *args):
        if of == batch:
            raise RuntimeError
        if of == deleted:
            deleting.delete(fresh(deleted))
        return chunks(of, *args)

    with monkeypatch.context() as patches:
        patches.setattr(manifests, "chunks", troubled)
        made = daily.run(MIDNIGHT)
    settle()

    assert [package.batch for package in made] == [other]
    assert batch.packages.count() == 1


def test_a_request_made_during_a_build_gets_its_own_package(submitter, host):
    batch = make_batch(submitter, array="1-3")
    first, second = host.take(2)
    host.finish(first)
    building.request(batch)
    being_built = Batch.objects.get(pk=batch.pk)
    host.finish(second)
    building.request(batch)

    building.build(being_built)
    settle()

    assert [package.jobs for package in batch.packages.all()] == [1, 1]
