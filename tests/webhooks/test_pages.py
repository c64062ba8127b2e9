import pytest
from django.utils import timezone

from portal.webhooks import send_due
from scheduler.errors import Refusal
from scheduler.webhooks import endpoints
from tests.pages.reading import queries, words


@pytest.fixture
def browser(client, submitter):
    client.force_login(submitter)
    return client


def test_webhook_is_added_tested_and_removed(browser, submitter, receiver):
    page = browser.post("/webhooks/", {"url": receiver.url, "events": ["batch.paused"]}).url
    hook = submitter.webhooks.get()
    assert hook.events == ["batch.paused"]
    assert hook.secret in browser.get(page).text

    browser.post(f"{page}test/")
    browser.post(f"{page}test/")
    send_due(timezone.now())

    assert len(receiver.calls) == 1
    assert "webhook.test delivered HTTP 204" in words(browser.get(page))
    assert "delivered" in words(browser.get("/webhooks/"))
    browser.post(f"{page}remove/")
    assert not submitter.webhooks.exists()


def test_bad_input_is_named_and_kept(browser, submitter, receiver):
    other = browser.post("/webhooks/", {"url": "https://other.example/", "events": "batch.paused"})
    no_events = browser.post("/webhooks/", {"url": receiver.url})

    assert "may not call “other.example”. Ask an admin" in words(other)
    assert 'value="https://other.example/"' in other.text
    assert "Choose at least one event." in words(no_events)
    assert not submitter.webhooks.exists()


def test_with_no_allowed_host_the_page_says_whom_to_ask(browser):
    assert "Webhooks are off Ask an admin" in words(browser.get("/webhooks/"))


def test_limits_hold_and_the_list_costs_the_same(browser, submitter, receiver):
    def refusal(*given):
        with pytest.raises(Refusal) as refused:
            endpoints.add(submitter, *given)
        return refused.value

    endpoints.add(submitter, receiver.url)
    cost = queries(browser, "/webhooks/")
    assert refusal(receiver.url).code == "duplicate_webhook"
    assert "Did you mean “batch.finished”?" in str(refusal(receiver.url, ["finished"]))
    for number in range(1, endpoints.MAX_WEBHOOKS):
        endpoints.send_test(endpoints.add(submitter, f"{receiver.url}/{number}"))

    assert refusal(f"{receiver.url}/more").code == "too_many_webhooks"
    assert queries(browser, "/webhooks/") == cost
