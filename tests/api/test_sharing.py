import pytest
from django.contrib.auth.models import Group
from django.utils import timezone

from scheduler.regulation import passes
from tests.api.calls import BATCHES, client_of, download, refusal, set_quota, url_of
from tests.factories import make_batch, make_submitter


@pytest.fixture
def teammate(submitter):
    """A REST client of another member of the submitter's group."""
    member = make_submitter("teammate")
    Group.objects.create(name="lab/2").user_set.add(submitter, member)
    return client_of(member)


@pytest.fixture
def batch(submitter):
    return make_batch(submitter, name="shared", array="1-3")


def share(api, batch, **keys):
    return api.post(url_of(batch, "sharing/"), {"group": "lab/2"} | keys, format="json")


def names(response):
    return [batch["name"] for batch in response.json()["results"]]


def test_a_teammate_reads_until_the_sharing_stops(api, teammate, batch, host):
    host.finish(host.take()[0], stdout=b"result")
    assert refusal(teammate.get(url_of(batch))) == (404, "not_found")

    assert share(api, batch).json()["shared_with"] == [{"group": "lab/2", "full": False}]
    [result] = teammate.get(url_of(batch, "results/")).json()["results"]

    assert teammate.get(url_of(batch)).json()["owner"] == "submitter"
    assert download(teammate, result["files"][0]["url"]) == b"result"
    assert api.delete(url_of(batch, "sharing/?group=lab/2")).json()["shared_with"] == []
    assert refusal(teammate.get(result["files"][0]["url"])) == (404, "not_found")


def test_a_reader_is_told_why_they_cannot_control(api, teammate, outsider, batch):
    share(api, batch)
    stranger = client_of(outsider)

    for route in ("pause", "resume", "cancel", "retry", "keep", "extend", "packages"):
        assert refusal(teammate.post(url_of(batch, f"{route}/"))) == (403, "read_only")
        assert refusal(stranger.post(url_of(batch, f"{route}/"))) == (404, "not_found")
    assert refusal(teammate.delete(url_of(batch))) == (403, "read_only")


def test_a_full_share_gives_control_but_not_priority_or_sharing(api, teammate, batch):
    share(api, batch, full=True)

    assert teammate.post(url_of(batch, "pause/")).json()["state"] == "paused"
    for response in (
        teammate.post(url_of(batch, "priority/"), {"priority": 1}),
        share(teammate, batch),
        teammate.delete(url_of(batch, "sharing/?group=lab/2")),
    ):
        assert refusal(response) == (403, "not_owner")
    events = api.get(url_of(batch, "events/")).json()["results"]
    assert [(event["actor"], event["reason_code"]) for event in events] == [
        ("submitter", "batch_submitted"),
        (None, "batch_start"),
        ("submitter", "batch_shared_in_full"),
        ("teammate", "batch_pause"),
    ]


def test_the_list_is_ones_own_unless_asked(api, teammate, submitter, batch):
    make_batch(submitter, name="private")
    share(api, batch)

    assert names(teammate.get(BATCHES)) == []
    assert names(teammate.get(BATCHES, {"shared": "true"})) == ["shared"]
    assert names(api.get(BATCHES, {"shared": "true"})) == []


def test_a_teammate_learns_nothing_of_the_owners_other_batches_or_quota(
    api, teammate, submitter, batch, host
):
    make_batch(submitter, name="secret plan", priority=9, files=[("f", b"x" * 777)])
    share(api, batch)
    passes.run(timezone.now())

    def told(client):
        routes = (url_of(batch), url_of(batch, "why/?job=1"), f"{BATCHES}?shared=true")
        return "".join(client.get(route).text for route in routes)

    assert "secret plan" in told(api)
    assert "secret plan" not in told(teammate)
    set_quota(submitter, 777)
    assert "777 B" in told(api)
    assert "777 B" not in told(teammate)


def test_only_a_group_of_ones_own_can_be_named(api, teammate, batch):
    Group.objects.create(name="board")

    assert refusal(share(api, batch, group="board")) == (400, "unknown_group")
    assert "Did you mean “lab/2”?" in share(api, batch, group="lab2").json()["detail"]
    assert refusal(share(api, batch, group="\0")) == (400, "invalid")


def test_the_owner_can_stop_sharing_with_a_group_that_they_have_left(
    api, teammate, submitter, batch
):
    share(api, batch)
    submitter.groups.clear()

    assert api.delete(url_of(batch, "sharing/?group=lab/2")).json()["shared_with"] == []
