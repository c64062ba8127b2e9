"""Today's agent and server against the messages of each release."""

import msgspec
import pytest

from batchyard import wire
from scheduler.hosts import enrolling
from tests.compatibility import messages

RECORDED = messages.recorded()


@pytest.fixture(params=RECORDED)
def released(request):
    return RECORDED[request.param]


def covers(whole, part):
    if isinstance(part, dict):
        return all(key in whole and covers(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(covers, whole, part))
    return whole == part


@pytest.mark.parametrize("size", ["least", "full"])
def test_released_messages_are_read_today_with_nothing_lost(released, size):
    for name, message in released[size].items():
        read = msgspec.convert(message, getattr(wire, name))

        assert covers(msgspec.to_builtins(read), message), name


def test_todays_messages_have_every_field_that_a_release_reads(released):
    today = messages.examples()

    for name, message in released["full"].items():
        assert covers(today["full"][name], message), name


def test_fields_of_a_later_version_are_ignored():
    def with_more(value):
        if isinstance(value, dict) and "key" not in value:
            return {key: with_more(inner) for key, inner in value.items()} | {"later": [1]}
        return list(map(with_more, value)) if isinstance(value, list) else value

    for name, message in messages.examples()["full"].items():
        kind = getattr(wire, name)
        assert msgspec.convert(with_more(message), kind) == msgspec.convert(message, kind)


def test_released_agent_enrols_and_syncs_with_todays_server(released, client, site):
    def post(route, name, secret):
        headers = {"Authorization": f"Bearer {secret}"}
        message = released["full"][name]
        return client.post(f"/dispatch/v1/{route}/", message, "application/json", headers=headers)

    enrolled = post("enrol", "Enrolment", enrolling.issue_token("home")).json()
    reply = post("sync", "SyncRequest", enrolled["credential"]).json()

    assert enrolled.keys() >= released["full"]["Enrolled"].keys()
    assert reply["refused"] == reply["stop"] == ["text"]
