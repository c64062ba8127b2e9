import csv
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.urls import reverse
from django.utils import timezone

from scheduler.allowances import metering
from scheduler.batches import deleting
from scheduler.batches.models import Job
from tests.factories import make_batch, settle


def download(browser, **query):
    response = browser.get(reverse("admin:usage"), query | {"csv": 1})
    assert response["Content-Disposition"].startswith("attachment")
    _heading, *rows = csv.reader(response.content.decode("utf-8-sig").splitlines())
    return {name: [float(figure) for figure in figures] for name, *figures in rows}


def test_work_counts_in_its_period_even_once_its_batch_is_deleted(browser, submitter, host):
    then = timezone.now() - timedelta(days=40)
    batch = make_batch(submitter, array="1-3", cpus=2)
    first, second, third = host.take(3, now=then - timedelta(hours=1))
    host.finish(first, elapsed_seconds=1800, stdout=b"12345", now=then)
    host.finish(second, elapsed_seconds=900, now=then)
    host.finish(third, elapsed_seconds=900, exit_code=1, now=then)
    metering.note_disk(then)
    deleting.delete(batch)
    settle()
    Group.objects.create(name="=1+1").user_set.add(submitter)
    day = {"first": timezone.localdate(then), "last": timezone.localdate(then)}

    assert not Job.objects.exists()
    assert download(browser, **day)["submitter"] == [2, 1, 2, 5, 0, 10**10]
    assert download(browser, by="group", **day) == {"'=1+1": [2, 1, 2, 5, 0, 10**10]}
    assert download(browser)["submitter"] == [0, 0, 0, 0, 0, 10**10]


@pytest.mark.parametrize(
    "query", [{"first": "2999-01-01"}, {"last": "soon"}, {"last": "9999-12-31"}]
)
def test_a_senseless_period_is_refused(browser, query):
    assert "errorlist" in browser.get(reverse("admin:usage"), query | {"csv": 1}).text
