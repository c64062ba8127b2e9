from datetime import datetime, timedelta

import pytest

from scheduler.batches import retention
from scheduler.batches.models import Batch
from scheduler.site.models import SiteSettings
from tests.api.calls import url_of, used
from tests.factories import make_batch


@pytest.fixture
def batch(submitter, host):
    batch = make_batch(submitter, files=[("a", b"abc")])
    host.run_all()
    batch.refresh_from_db()
    return batch


def keep_for(days):
    SiteSettings.objects.update_or_create(pk=1, defaults={"retention_days": days})


def told_by(batch, *days):
    """Enforce retention on these days after the batch ended, and return what was told."""
    for day in days:
        retention.enforce(batch.finished_at + timedelta(days=day))
    notices = batch.submitter.notices.filter(code__startswith="batch_expir").order_by("pk")
    return [notice.code.removeprefix("batch_") for notice in notices]


def test_nothing_expires_by_default(api, batch):
    assert told_by(batch, 5000, 6000) == []
    assert api.get(url_of(batch)).json()["expires_at"] is None


def test_a_batch_expires_on_its_date_after_one_warning(api, submitter, batch):
    keep_for(30)
    shown = datetime.fromisoformat(api.get(url_of(batch)).json()["expires_at"])

    assert abs(shown - batch.finished_at - timedelta(days=30)) < timedelta(seconds=1)
    assert told_by(batch, 22.9) == []
    assert told_by(batch, 23, 24, 29.9) == ["expiring"]
    assert told_by(batch, 30, 31) == ["expiring", "expired"]
    assert (used(submitter), Batch.objects.visible().count()) == (0, 0)


def test_an_old_batch_gets_its_full_warning_when_retention_is_turned_on(batch):
    keep_for(30)

    assert told_by(batch, 400, 406.9) == ["expiring"]
    assert told_by(batch, 407) == ["expiring", "expired"]


def test_keep_exempts_a_batch_and_lifting_it_warns_afresh(api, batch):
    keep_for(30)
    told_by(batch, 23)

    kept = api.post(url_of(batch, "keep/"), {"keep": True}, format="json").json()
    assert (kept["keep"], kept["expires_at"]) == (True, None)
    assert told_by(batch, 30, 100) == ["expiring"]

    api.post(url_of(batch, "keep/"), {"keep": False}, format="json")
    assert told_by(batch, 101, 102) == ["expiring", "expiring"]


def test_a_warning_under_a_period_that_was_lifted_no_longer_counts(batch):
    keep_for(30)
    told_by(batch, 23)
    keep_for(None)
    told_by(batch, 24)
    keep_for(30)

    assert told_by(batch, 200, 201) == ["expiring", "expiring"]


def test_a_batch_that_has_not_ended_never_expires(submitter, batch):
    keep_for(1)
    waiting = make_batch(submitter)

    told_by(batch, 100, 200)

    assert list(Batch.objects.visible()) == [waiting]
