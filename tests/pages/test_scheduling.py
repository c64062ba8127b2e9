from datetime import timedelta

import pytest
from django.utils import timezone

from scheduler.batches.models import Batch
from scheduler.dispatch.models import Attempt
from scheduler.regulation import passes
from tests.factories import FakeHost, make_batch
from tests.pages.reading import queries, words


def regulate():
    passes.run(timezone.now())


def test_batch_shows_its_forecast_and_says_when_that_is_a_guess(browser, submitter, host):
    batch = make_batch(submitter, array="1-100")
    regulate()

    text = words(browser.get(batch.get_absolute_url()))

    assert all(part in text for part in ("Should end in", "(likely", "only assumed", "Deadline"))


def test_extend_moves_the_deadline(browser, submitter, host):
    batch = make_batch(submitter)

    browser.post(f"/batches/{batch.pk}/extend/", {"by": "1w"})

    assert Batch.objects.get().deadline > timezone.now() + timedelta(days=6)


def test_a_bad_extension_is_explained(browser, submitter):
    batch = make_batch(submitter)

    response = browser.post(f"/batches/{batch.pk}/extend/", {"by": "soon"}, follow=True)

    assert "Write a time" in words(response)


def test_run_first_is_offered_only_while_it_would_change_something(browser, submitter, host):
    def is_offered(batch):
        return "Run first" in words(browser.get(batch.get_absolute_url()))

    assert not is_offered(make_batch(submitter))
    later = make_batch(submitter)
    assert is_offered(later)

    browser.post(f"/batches/{later.pk}/first/")

    assert not is_offered(later)
    assert host.take()[0].batch == later.pk


def test_batch_and_job_say_who_is_ahead(browser, submitter, outsider, host):
    FakeHost("far", pool="foreign")
    make_batch(outsider, name="secret", array="1-3")
    batch = make_batch(submitter, array="1-500")
    regulate()

    for path in ("", "jobs/7/"):
        text = words(browser.get(f"/batches/{batch.pk}/{path}"))
        assert "outsider, with 3 jobs waiting" in text
        assert "1 can run these jobs · 1 is beyond the batch's reach" in text
        assert "secret" not in text
    assert "7 jobs of this batch go before it" in text


@pytest.mark.parametrize(
    "path", ["/", "/batches/{}/", "/api/v1/batches/", "/api/v1/batches/{}/why/"]
)
def test_a_longer_queue_takes_no_more_queries(browser, submitter, outsider, host, path):
    path = path.format(make_batch(submitter, array="1-50").pk)
    counts = []
    for _ in range(2):
        for owner in (submitter, outsider, submitter):
            make_batch(owner, priority=1)
        regulate()
        counts.append(queries(browser, path))

    assert counts[0] == counts[1]


def test_job_shows_progress_and_marks_a_copy(browser, submitter, host):
    batch = make_batch(submitter)
    host.take()
    Attempt.objects.update(progress=0.4, is_copy=True)

    text = words(browser.get(f"/batches/{batch.pk}/jobs/0/"))

    assert all(part in text for part in ("running on lab-1", "running copy", "from now 40%"))


def test_form_previews_the_forecast(browser, host):
    form = {"source": "none", "command": "true", "runtime": "3h", "preview": "1"}

    assert "Should end in about 3 hours" in words(browser.post("/batches/new/script/", form))


@pytest.mark.parametrize(("ticked", "copies"), [({}, True), ({"no_copies": "on"}, False)])
def test_form_can_forbid_copies(browser, ticked, copies):
    browser.post("/batches/new/script/", {"source": "none", "command": "true"} | ticked)

    assert Batch.objects.get().copies is copies
