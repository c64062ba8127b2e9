"""The limits that docs/rest-api.md states, at their real values."""

import json

import pytest
from django.test import Client

from scheduler.batches.models import Batch
from scheduler.errors import TooLarge
from scheduler.http import nesting
from tests.api.calls import BATCHES, arriving, refusal, submit

JSON = "application/json"
SYNC = "/dispatch/v1/sync/"
TOO_LARGE = (413, "too_large")


class Unread:
    def read(self, *size):
        raise AssertionError("The body was read before it was refused.")

    readline = read


@pytest.fixture
def as_host(host):
    return Client(headers={"Authorization": f"Bearer {host.credential}"})


def test_a_body_over_64_mib_is_refused_unread(api, as_host):
    too_long = arriving(Unread()) | {"CONTENT_LENGTH": str(64 * 2**20 + 1)}

    assert refusal(api.generic("POST", BATCHES, b"{}", JSON, **too_long)) == TOO_LARGE
    assert refusal(as_host.generic("POST", SYNC, b"{}", JSON, **too_long)) == TOO_LARGE


@pytest.mark.parametrize(("levels", "status"), [(32, 400), (33, 413), (100_000, 413)])
def test_json_nests_at_most_32_levels(api, as_host, levels, status):
    body = b'{"a":' * levels + b"1" + b"}" * levels

    assert refusal(api.generic("POST", BATCHES, body, JSON))[0] == status
    assert refusal(as_host.generic("POST", SYNC, body, JSON))[0] == status


@pytest.mark.parametrize("text", ["[" * 40, "]" * 40, '"' + "{" * 40, "\\", '\\"', "", "[]"])
def test_brackets_in_a_string_are_no_levels(text):
    def nested(levels):
        return b"[%s," % json.dumps(text).encode() * levels + b"1" + b"]" * levels

    nesting.check(nested(32))
    with pytest.raises(TooLarge):
        nesting.check(nested(33))


@pytest.mark.parametrize("key", ["jobs", "each", "files"])
def test_a_request_lists_at_most_200_000_items(api, key):
    body = b'{"command": ["true"], "%s": [{}%s]}' % (key.encode(), b",{}" * 200_000)

    answer = api.generic("POST", BATCHES, body, JSON)

    assert refusal(answer) == TOO_LARGE
    assert "Send a table" in answer.json()["detail"]


def test_a_batch_has_at_most_100_million_jobs(api):
    assert refusal(submit(api, array="0-100000000")) == TOO_LARGE
    assert not Batch.objects.exists()
    assert submit(api, array="1-100000000").status_code == 201


@pytest.mark.parametrize(("reports", "status"), [(500, 200), (501, 413)])
def test_a_host_reports_at_most_500_attempts_at_once(as_host, reports, status):
    ended = [{"attempt": f"{n}-a", "outcome": "exited"} for n in range(reports)]

    answer = as_host.post(SYNC, {"version": 1, "request_id": "r", "reports": ended}, JSON)

    assert answer.status_code == status
