"""Broadcasting a whole file: who may, which hosts get it, and what its sender is told."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from batchyard import wire
from scheduler.broadcasts import copies, sending
from scheduler.files import uploads
from scheduler.hosts.models import Host, Standing
from scheduler.submitters.models import Submitter
from tests.api.calls import client_of, refusal, sha256, upload, used
from tests.broadcasts.calls import BROADCASTS, DATA, Receiver, broadcast, post, shown, states
from tests.factories import make_batch


def test_host_hears_of_a_broadcast_fetches_it_and_is_reported(api):
    host = Receiver()
    before = host.sync()

    id = broadcast(api, executable=True)["id"]
    after = host.sync()

    assert after.broadcasts != before.broadcasts
    assert after.news != before.news
    file = {"broadcast": id, "size": len(DATA), "sha256": sha256(DATA), "executable": True}
    assert host.get().json() == {"files": [file], "ask_again_seconds": None}
    assert host.get(f"{id}/file", headers={"Range": "bytes=10-"}).getvalue() == DATA[10:]
    host.tell(id, 10)
    assert (shown(api, id)["done"], shown(api, id)["hosts"]["received_bytes"]) == (False, 10)
    host.tell(id, len(DATA), ended=True)
    host.tell(id, 20)  # It was overtaken.
    assert states(api, id) == {"lab-1": ("ready", "")}
    assert shown(api, id)["done"]
    assert host.wanted() == []


def test_sync_takes_no_more_queries_for_a_broadcast(api, django_assert_num_queries):
    host = Receiver()
    with CaptureQueriesContext(connection) as queries:
        host.sync()
    usual = len(queries)
    broadcast(api)

    with django_assert_num_queries(usual):
        host.sync()


def test_only_hosts_that_are_meant_willing_and_able_get_it(api, outsider):
    able = Receiver("able", attributes={"rack": "a"})
    others = [
        Receiver("small", cache_bytes=1000, attributes={"rack": "a"}),
        Receiver("old", keeps=[], attributes={"rack": "a"}),
        Receiver("private", attributes={"rack": "a"}),
        Receiver("other rack", attributes={"rack": "b"}),
        Receiver("other pool", "campus", attributes={"rack": "a"}),
    ]
    Host.objects.filter(name="private").update(only_submitters=[outsider.pk])

    id = broadcast(api, require="host.rack == 'a'")["id"]

    assert able.wanted() == [id]
    for host in others:
        assert host.wanted() == []
        assert {host.get(f"{id}/{r}").status_code for r in ("", "file", "stream")} == {404}
    assert states(api, id) == {
        "able": ("waiting", ""),
        "small": ("skipped", "broadcast_small_cache"),
        "old": ("skipped", "broadcast_old_agent"),
        "private": ("skipped", "broadcast_not_welcome"),
    }


def test_host_that_comes_or_changes_later_gets_it_then(api):
    small = Receiver("small", cache_bytes=1000)
    id = broadcast(api)["id"]
    assert small.get().json()["ask_again_seconds"] == copies.REVIEW_SECONDS

    Host.objects.update(cache_bytes=10**9)

    assert small.wanted() == Receiver("late").wanted() == [id]
    assert states(api, id) == {"small": ("waiting", ""), "late": ("waiting", "")}


def test_sender_does_not_wait_for_hosts_that_are_away_or_have_failed(api):
    _, in_use, drained, full = map(Receiver, ["silent", "in use", "drained", "full"])
    id = broadcast(api)["id"]

    Host.objects.filter(name="silent").update(last_seen=timezone.now() - timedelta(hours=1))
    Host.objects.filter(name="drained").update(standing=Standing.DRAINED)
    in_use.sync(trouble=wire.IN_USE)
    full.tell(id, 2**70, seconds=-1, ended=True, error="No space\0 left")

    assert shown(api, id)["done"]
    assert drained.wanted() == full.wanted() == []
    assert states(api, id) == {
        "silent": ("away", "broadcast_silent"),
        "in use": ("away", "host_in_use"),
        "drained": ("away", "broadcast_no_work"),
        "full": ("failed", "broadcast_failed"),
    }


def test_repeating_it_renews_it_and_asks_every_host_again(api, submitter):
    host = Receiver()
    first = broadcast(api, keep="1h")
    host.tell(first["id"], ended=True, error="No space left")

    second = broadcast(api)

    assert second["id"] == first["id"]
    assert second["expires_at"] > first["expires_at"]
    assert host.wanted() == [first["id"]]
    assert used(submitter) == len(DATA)


def test_it_is_charged_until_it_expires_and_a_batch_then_keeps_its_file(api, submitter):
    host, id = Receiver(), broadcast(api)["id"]
    broadcast(api, b"only broadcast")
    make_batch(submitter, files=[{"name": "db.bin", "sha256": sha256(DATA)}])

    uploads.remove_abandoned(timezone.now() + sending.KEEP - timedelta(hours=1))
    assert used(submitter) == len(DATA) + len(b"only broadcast")
    uploads.remove_abandoned(timezone.now() + sending.KEEP)

    assert used(submitter) == len(DATA)
    assert api.get(BROADCASTS).json()["results"] == []
    assert host.tell(id).status_code == 404


def test_knowing_a_hash_broadcasts_nothing(api, outsider):
    upload(api, DATA)

    assert refusal(post(client_of(outsider), sha256=sha256(DATA))) == (409, "missing_file")


@pytest.mark.parametrize(
    ("keys", "status", "words"),
    [
        ({"pool": "hme"}, 400, "Did you mean “home”?"),
        ({"pool": "foreign"}, 403, "Only admins"),
        ({"require": "host.rack =="}, 400, "require"),
        ({"name": "../db"}, 400, "../db"),
        ({"keep": "5 years"}, 400, "up to a year"),
    ],
)
def test_mistake_is_refused_before_the_file_is_missed(api, keys, status, words):
    response = post(api, sha256=sha256(DATA), **keys)

    assert refusal(response)[0] == status
    assert words in response.json()["detail"]


def test_admin_may_broadcast_to_volunteers_and_a_volunteer_to_nobody(api, admin):
    Submitter.objects.exclude(pk=admin.pk).update(approved=False)

    assert post(client_of(admin), pool="foreign").status_code == 201
    assert refusal(post(api)) == (403, "not_approved")


def test_submitter_has_only_so_many(api, monkeypatch):
    monkeypatch.setattr(sending, "MAX_BROADCASTS", 2)
    monkeypatch.setattr(sending, "MAX_STREAMS", 1)
    post(api)
    assert "1 stream at once" in post(api).json()["detail"]
    broadcast(api)
    assert broadcast(api, b"another")["code"] == "too_many_broadcasts"
