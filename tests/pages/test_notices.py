import pytest

from portal import notices
from scheduler.submitters.models import Notice
from tests.factories import make_batch
from tests.pages.reading import queries, words


def test_notice_is_counted_in_the_navbar_until_it_is_read(browser, submitter, host):
    make_batch(submitter, name="fits")
    host.run_all()
    assert "Notices 1 " in words(browser.get("/"))

    assert "“fits” has finished new" in words(browser.get("/notices/"))

    assert "Notices 1 " not in words(browser.get("/"))


def test_notices_of_others_are_not_shown(browser, outsider, host):
    make_batch(outsider)
    host.run_all()

    assert "No notices yet" in words(browser.get("/notices/"))


@pytest.mark.parametrize("count", [1, 20])
def test_page_costs_the_same_however_many_notices(browser, submitter, host, count):
    for _ in range(count):
        make_batch(submitter)
    host.run_all()

    assert queries(browser, "/notices/") == 8


BATCH = {"batch": 7, "name": "fits"}
SIZES = {"used_bytes": 8 * 10**9, "quota_bytes": 10**10}
MOMENT = "2030-03-04T12:00:00+00:00"
EXAMPLES = {
    "quota_warning": (SIZES, "8 GB of 10 GB"),
    "quota_full": (SIZES, "no new job starts"),
    "batch_finished": (BATCH | {"succeeded": 1, "failed": 1200}, "1,200 jobs failed"),
    "batch_rejected": (BATCH | {"reason": {"code": "hook_rejected", "message": "No."}}, "No."),
    "batch_paused": (BATCH | {"reason": {"code": "paused"}}, "Resume it"),
    "batch_cancelled": (BATCH | {"reason": {"code": "dataset_deleted", "dataset": "db"}}, "db has"),
    "step_stalled": (BATCH | {"reason": {"code": "step_earlier_deleted", "batch": 6}}, "Batch 6"),
    "batch_shared": (BATCH | {"owner": "owner", "group": "lab"}, "the group lab"),
    "batch_expiring": (BATCH | {"expires_at": MOMENT}, "March 4, 2030"),
    "batch_expired": (BATCH, "older than"),
    "new_packages": ({"packages": [BATCH | {"number": 1, "jobs": 1, "size": 9}] * 52}, "2 more"),
    "quota_requested": ({"username": "asker", "wanted_bytes": 10**11}, "100 GB"),
    "quota_granted": ({"quota_bytes": 10**11}, "100 GB"),
    "quota_declined": ({"wanted_bytes": 10**11}, "100 GB"),
    "access_requested": ({"username": "asker"}, "like to submit"),
    "access_granted": ({}, "approved"),
    "access_declined": ({}, "can still lend"),
    "account_ending": ({"ends_at": MOMENT}, "March 4, 2030"),
    "handed_over": ({"username": "leaver"}, "your quota"),
}


@pytest.mark.parametrize("code", Notice.Code.values)
def test_every_kind_of_notice_has_words_and_a_page(code):
    values, expected = EXAMPLES[code]
    notice = Notice(code=code, values=values)

    assert expected in notices.body(notice)
    assert "%(" not in notices.subject(notice)
    assert notices.path(notice).startswith("/")
