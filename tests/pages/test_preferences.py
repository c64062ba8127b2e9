import pytest

from scheduler.dispatch import news
from scheduler.hosts.models import Host
from tests.factories import make_app, make_batch
from tests.pages.reading import words


@pytest.fixture
def address(submitter, host):
    Host.objects.update(owner=submitter)
    return f"/hosts/{host.row.pk}/preferences/"


def test_a_host_works_only_for_those_named(browser, address, submitter, outsider, host):
    make_batch(outsider)
    mine = make_batch(submitter)

    browser.post(address, {"only_submitters": " submitter, "})
    host.row.refresh_from_db()

    assert [work.batch for work in host.take(2)] == [mine.pk]


def test_preferences_are_shown_as_typed_and_can_be_cleared(browser, address, tmp_path):
    app = make_app(tmp_path, 'name = "count"\ncommand = ["true"]')
    form = {"only_apps": app.pk, "only_submitters": "submitter", "longest_job_seconds": "90m"}

    browser.post(address, form)
    saved, page = Host.objects.get(), browser.get(address).text
    browser.post(address, {})
    cleared = Host.objects.get()

    assert (saved.only_apps, saved.longest_job_seconds) == ([app.pk], 5400)
    assert all(part in page for part in ('value="1h30m"', 'value="submitter"', "checked"))
    assert (cleared.only_apps, cleared.only_submitters, cleared.longest_job_seconds) == ([], [], 0)


def test_saving_wakes_idle_hosts(browser, address, django_capture_on_commit_callbacks):
    before = news.latest()

    with django_capture_on_commit_callbacks(execute=True):
        browser.post(address, {})

    assert news.latest() > before


@pytest.mark.parametrize(
    ("form", "advice"),
    [
        ({"only_submitters": "submitter, nobody"}, "Nobody is called “nobody”"),
        ({"min_slack_seconds": "a while"}, "Write a time like"),
        ({"longest_job_seconds": "9999w"}, "Give a time from 0s to 366d"),
        ({"shortest_job_seconds": "2h", "longest_job_seconds": "1h"}, "less than the shortest"),
    ],
)
def test_a_mistake_is_explained(browser, address, form, advice):
    assert advice in words(browser.post(address, form))
