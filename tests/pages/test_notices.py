import pytest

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


@pytest.mark.parametrize("notices", [1, 20])
def test_page_costs_the_same_however_many_notices(browser, submitter, host, notices):
    for _ in range(notices):
        make_batch(submitter)
    host.run_all()

    assert queries(browser, "/notices/") == 6
