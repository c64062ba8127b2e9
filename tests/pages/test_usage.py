import pytest

from scheduler.files import uploads
from scheduler.submitters import quota
from tests.factories import make_batch
from tests.pages.reading import queries, words


def test_rows_add_up_to_the_total_and_each_can_be_freed(browser, submitter):
    shared = ("shared", b"s" * 3000)
    batches = [make_batch(submitter, files=[shared]) for _ in range(2)]
    upload = uploads.create(submitter, 1234, name="half.dat")

    response = browser.get("/usage/")

    assert sum(item.bytes for item in response.context["page"]) == 4234
    assert "4,234 bytes" in words(response)
    assert f"/uploads/{upload.pk}/delete/" in response.text
    assert all(f"/batches/{batch.pk}/delete/" in response.text for batch in batches)


def test_deleting_an_upload_gives_its_bytes_back(browser, submitter):
    upload = uploads.create(submitter, 1234, name="half.dat")

    browser.post(f"/uploads/{upload.pk}/delete/")

    assert quota.current(submitter.pk).used_bytes == 0


def test_full_quota_says_what_follows(browser, submitter):
    make_batch(submitter, files=[("data", b"x" * 100)])
    submitter.quota_bytes = 100
    submitter.save()

    assert "It is full, so no new job starts." in words(browser.get("/usage/"))


@pytest.mark.parametrize("batches", [1, 20])
def test_page_costs_the_same_however_many_batches(browser, submitter, batches):
    for number in range(batches):
        make_batch(submitter, files=[("data", b"%d" % number)])

    assert queries(browser, "/usage/") == 11


def test_request_for_more_quota_reaches_the_admins_and_shows_as_waiting(browser, admin):
    asked = {"wanted_bytes": "50 GB", "why": "A larger genome."}

    response = browser.post("/usage/request/", asked, follow=True)

    assert "Your request for 50 GB is waiting" in words(response)
    assert admin.notices.get().values["wanted_bytes"] == 50 * 10**9


@pytest.mark.parametrize(("wanted", "fault"), [("50", "with its unit"), ("1GB", "more than the")])
def test_refused_request_names_the_cause_and_keeps_what_was_typed(browser, wanted, fault):
    response = browser.post("/usage/request/", {"wanted_bytes": wanted, "why": "A genome."})

    assert fault in words(response)
    assert "A genome." in words(response)
