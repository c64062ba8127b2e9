"""A stream of unknown length. tests/deployment runs these on S3 too."""

from datetime import timedelta

import time_machine
from django.utils import timezone

from scheduler.broadcasts import contents
from scheduler.broadcasts.models import Broadcast
from scheduler.files import uploads
from scheduler.submitters.models import Submitter
from tests.api.calls import TUS, refusal, sha256, used
from tests.broadcasts.calls import DATA, Receiver, post, send, shown, states


def test_stream_flows_on_while_it_is_sent_and_ends_as_a_file(api, submitter):
    host, made = Receiver(), post(api).json()
    id, url = made["id"], made["upload"]
    assert host.read(id) == b""

    send(api, url, 0, DATA[:100])
    send(api, url, 100, DATA[100:60_000])

    assert api.head(url, headers=TUS)["Upload-Defer-Length"] == "1"
    assert (host.get(f"{id}/").json()["size"], used(submitter)) == (60_000, 60_000)
    assert [host.read(id, at) for at in (0, 99, 100, 60_000)] == [
        DATA[at:60_000] for at in (0, 99, 100, 60_000)
    ]
    assert host.get(f"{id}/file").status_code == 404

    for offset in (60_000, len(DATA)):  # The first answer may have been lost.
        assert send(api, url, offset, DATA[offset:], len(DATA)).status_code == 204

    assert host.get(f"{id}/").json()["sha256"] == shown(api, id)["sha256"] == sha256(DATA)
    assert host.read(id, 50_000) == DATA[50_000:]
    assert (shown(api, id)["upload"], used(submitter)) == (None, len(DATA))
    assert Broadcast.objects.get().upload.expires_at > timezone.now() + timedelta(days=6)


def test_stream_that_ends_during_a_hosts_request_is_still_read(api):
    url = post(api).json()["upload"]
    send(api, url, 0, DATA)
    begun, not_begun = (Broadcast.objects.with_files().get() for _ in range(2))
    chunks = contents.stretch(begun, 5)

    send(api, url, len(DATA), length=len(DATA))

    assert b"".join(chunks) == b"".join(contents.stretch(not_begun, 5)) == DATA[5:]
    assert contents.described(not_begun).sha256 == sha256(DATA)


def test_stream_is_stopped_by_the_quota_and_cannot_end_elsewhere_than_it_is(api, submitter):
    Submitter.objects.update(quota_bytes=50_000)
    url = post(api).json()["upload"]
    send(api, url, 0, DATA[:40_000])

    assert refusal(send(api, url, 40_000, DATA[40_000:])) == (413, "quota_exceeded")
    assert refusal(send(api, url, 40_000, length=40_001)) == (409, "wrong_offset")
    assert used(submitter) == 40_000


def test_host_whose_cache_a_stream_outgrows_is_skipped_as_for_a_file(api):
    host, made = Receiver(cache_bytes=1000), post(api).json()
    send(api, made["upload"], 0, DATA)

    host.tell(made["id"], 1000, ended=True, error="It does not fit")

    assert states(api, made["id"]) == {"lab-1": ("skipped", "broadcast_small_cache")}


def test_quiet_sender_keeps_its_stream_and_a_silent_one_loses_it(api, submitter):
    host, made = Receiver(), post(api).json()
    send(api, made["upload"], 0, DATA)
    nearly = uploads.SILENCE - timedelta(seconds=10)

    with time_machine.travel(timezone.now() + nearly):
        send(api, made["upload"], len(DATA))
        uploads.remove_abandoned(timezone.now() + nearly)
        assert host.wanted() == [made["id"]]
        uploads.remove_abandoned(timezone.now() + uploads.SILENCE)

    assert host.get(f"{made['id']}/stream").status_code == 404
    assert used(submitter) == 0
