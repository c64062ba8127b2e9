import msgspec
import pytest
from rest_framework.test import APIClient

from batchyard import relays, wire
from batchyard.cli import relays as printer
from scheduler.batches import control, deleting
from scheduler.hosts.models import Host
from scheduler.relays import endings, reading
from scheduler.relays.models import Link, Relay
from scheduler.site import invariants
from tests.factories import make_batch
from tests.relays.peers import DATA, SHA256, FakePeer, later, skip


def states(batch):
    return [link.state for link in reading.of_batch(batch)[0].links]


def post(peer, route, message, **extra):
    body = message if isinstance(message, str) else msgspec.json.encode(message)
    headers = {"Authorization": f"Bearer {peer.credential}"}
    address = f"/dispatch/v1/{route}"
    return APIClient().post(
        address, body, content_type="application/json", headers=headers, **extra
    )


def test_report_names_the_failed_host_in_rest_on_the_page_and_in_the_terminal(
    batch, line, api, client
):
    a, b, c, d = line
    Host.objects.filter(pk=b.id).update(name="<b>")
    report = relays.RelayReport([a.leg(), c.leg(a, skipped=[skip(b)]), d.leg(c)])

    for _ in range(2):
        assert post(d, f"relays/{d.place.relay}/report/", report).status_code == 204

    [file] = api.get(f"/api/v1/batches/{batch.pk}/relays/").json()["files"]
    assert (file["sha256"], file["from_server"], file["from_peers"]) == (SHA256, 10, 20)
    assert [copy["sender"] for copy in file["copies"]] == [None, "node-1", "node-1", "node-3"]
    assert list(printer.journey(file)) == [
        "db.fa (10 B) has reached 3 of 4 hosts within 2.5s.",
        "  The server sent 10 B, and hosts 20 B.",
        "  <b> fell silent after 4 B, and node-3 skipped it.",
        "  No word from <b>.",
    ]
    client.force_login(batch.submitter)
    page = client.get(batch.get_absolute_url()).text
    assert "&lt;b&gt; fell silent" in page
    assert "Arrived on 3 of 4 hosts." in page
    assert "10.0.0.1:7000" in client.get(f"/hosts/{a.id}/").text


def test_only_members_report_and_hearsay_does_not_undo_an_arrival(batch, line):
    a, b, c, _ = line
    stranger = FakePeer(9)
    stranger.place = a.place

    stranger.tell(line[3].leg(ok=False))
    a.tell(a.leg(), stranger.leg())
    c.tell(a.leg(ok=False), b.leg(ok=False))
    assert states(batch) == ["arrived", "failed", "moving", "moving"]

    b.tell(b.leg(a))
    assert states(batch)[1] == "arrived"


def test_links_end_without_a_report_and_go_with_their_batch(batch, line):
    holder, working, done, dead = line
    holder.sync(holdings=[SHA256], now=later(100))
    working.sync(now=later(100))
    done.finish(*done.held.values(), now=later(100))

    endings.tidy(later(120))
    assert states(batch) == ["arrived", "moving", "unheard", "lost"]
    dead.tell(dead.leg(done))
    control.cancel(batch, actor=batch.submitter)
    assert states(batch) == ["arrived", "unheard", "unheard", "arrived"]

    Link.objects.filter(host=dead.id).update(batch=batch.pk + 1)  # As if it had gone meanwhile.
    deleting.delete(batch)
    deleting.purge(batch)
    endings.tidy(later(120))
    assert not Relay.objects.exists()


@pytest.mark.parametrize("stored", ["moving", "unheard"])
def test_last_host_is_named_as_lost_once_its_lease_has_ended(batch, line, api, stored):
    a, b, c, last = line
    c.tell(a.leg(), b.leg(a), c.leg(b))
    Link.objects.filter(host=last.id).update(state=stored, heard_at=later(-90))
    Host.objects.filter(pk=last.id).update(last_seen=later(-100), due_at=None)
    if stored == "moving":
        assert states(batch)[-1] == "lost"

    endings.tidy(later(0))
    last.sync()  # Coming back does not undo it.

    [file] = api.get(f"/api/v1/batches/{batch.pk}/relays/").json()["files"]
    assert list(printer.journey(file))[-1] == "  Hosts lost meanwhile: node-4."


def test_host_that_comes_back_for_another_batch_is_reported_there(batch, line):
    a, b, *_ = line
    control.cancel(batch, actor=batch.submitter)
    b.sync()
    second = make_batch(batch.submitter, files=[("again.fa", DATA)])

    assert b.sources() == [a.id]
    b.tell(b.leg(a))

    assert (states(second), states(batch)[1]) == (["arrived"], "unheard")


def test_lone_download_is_not_reported(batch):
    peer = FakePeer(1)
    peer.join()
    peer.tell(peer.leg())

    assert reading.of_batch(batch) == []


def test_malformed_messages_are_refused(line):
    peer = line[0]
    report, attempt = f"relays/{peer.place.relay}/report/", next(iter(peer.held))
    huge = relays.Leg(peer.id, True, 1, 2**63, len(DATA))
    tries = [(report, relays.RelayReport([huge])), (report, "{}"), ("relays/", "[")]
    tries += [("relays/", relays.Join("\0", attempt)), ("relays/", relays.Join(broadcast=2**63))]

    assert {post(peer, *each).status_code for each in tries} == {400}
    assert post(peer, f"relays/{10**30}/report/", '{"legs": []}').status_code == 204
    assert post(peer, "relays/", relays.Join(SHA256, attempt)).json()["relay"] == peer.place.relay


@pytest.mark.parametrize(
    ("caller", "is_usable"),
    [({}, True), ({"REMOTE_ADDR": "10.0.0.1"}, False), ({"HTTP_X_FORWARDED_FOR": "x"}, False)],
)
def test_loopback_address_counts_only_on_the_servers_own_machine(site, caller, is_usable):
    peer = FakePeer(1)
    request = wire.SyncRequest(wire.VERSION, "1", peer=peer.keyholder.peer("127.0.0.1", 7000))

    assert post(peer, "sync/", request, **caller).json()["relays"]

    assert Host.objects.get().listener.is_usable == is_usable


@pytest.mark.breaks_invariants
def test_verify_finds_hosts_that_share_a_position(line):
    Link.objects.update(position=9)

    assert len(invariants.violations()) == 2
