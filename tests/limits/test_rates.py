"""A caller who asks too often gets 429, and is told when to come back."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from django.test import Client

from scheduler.batches.models import Batch
from scheduler.http import rates, turns
from tests.api.calls import begin_upload, client_of, refusal, submit
from tests.factories import FakeHost

ME = "/api/v1/me/"
TOO_MANY = (429, "too_many_requests")


@pytest.fixture(autouse=True)
def clock(settings, monkeypatch):
    """It stands still, at a rate of one request in five seconds, so the burst is three."""
    settings.SUBMITTER_RATE = settings.HOST_RATE = 0.2
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(rates, "_meter", rates.Meter())
    monkeypatch.setattr(rates, "monotonic", lambda: clock.now)
    return clock


def use_up(ask):
    """How many requests are served, and the answer to the next."""
    for served in range(100):
        if (answer := ask()).status_code >= 400:
            return served, answer
    raise AssertionError("No request was refused.")


def test_a_refused_request_does_nothing_and_is_served_after_retry_after(api, clock):
    served, answer = use_up(lambda: submit(api))

    assert (served, Batch.objects.count(), refusal(answer)) == (3, 3, TOO_MANY)
    clock.now += int(answer["Retry-After"]) - 1
    assert refusal(submit(api)) == TOO_MANY
    clock.now += 1
    assert submit(api).status_code == 201


def test_a_submitters_tokens_and_browser_share_a_rate_and_others_have_their_own(
    api, client, submitter, outsider
):
    client.force_login(submitter)
    use_up(lambda: api.get(ME))

    assert refusal(client_of(submitter).get(ME)) == refusal(client.get(ME)) == TOO_MANY
    page = client.get("/batches/")
    assert (page.status_code, page["Retry-After"]) == (429, "5")
    assert client_of(outsider).get(ME).status_code == 200


def test_each_host_has_its_own_rate(host):
    def sync(host):
        body, token = {"version": 1, "request_id": "r"}, f"Bearer {host.credential}"
        return Client().post(
            "/dispatch/v1/sync/", body, "application/json", headers={"Authorization": token}
        )

    served, answer = use_up(lambda: sync(host))

    assert (served, refusal(answer), answer["Retry-After"]) == (3, TOO_MANY, "5")
    assert sync(FakeHost()).status_code == 200


def test_a_transfer_counts_as_a_twentieth(api):
    served, answer = use_up(lambda: begin_upload(api, 1))

    assert (served, refusal(answer)) == (41, TOO_MANY)


def test_four_requests_of_a_caller_are_served_at_once(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0)
    threads = [ThreadPoolExecutor(1) for _ in range(5)]

    def take(thread, caller):
        return thread.submit(turns.take, caller).result()

    try:
        assert [take(thread, "ada") for thread in threads] == [True] * 4 + [False]
        assert take(threads[4], "ben")
        threads[0].submit(turns.end).result()
        assert take(threads[4], "ada")
    finally:
        for thread in threads:
            thread.submit(turns.end)
            thread.shutdown()
