import pytest
from django.utils import timezone

from batchyard import grants, relays, wire
from scheduler.errors import NotFound
from scheduler.hosts.models import Host
from scheduler.relays import joining
from tests.batches.helpers import queries_of
from tests.datasets.making import make_dataset
from tests.factories import FakeHost, make_batch
from tests.relays.peers import DATA, SHA256, FakePeer, gather, skip


def test_wave_goes_in_the_order_of_racks_and_addresses_once_it_is_complete(batch):
    d, a, c, b = (FakePeer(n, rack=rack) for n, rack in [(2, "y"), (9, "x"), (1, "y"), (10, "x")])

    assert all(peer.join().wait_seconds > 0 for peer in (d, a, c))
    assert b.sources() == [a.id]

    assert (a.sources(), c.sources(), d.sources()) == ([], [b.id, a.id], [c.id, b.id, a.id])


def test_host_waits_only_briefly_and_only_if_others_may_come(submitter):
    make_batch(submitter, array="1-2", files=[("db.fa", DATA)])
    alone, first, _idle = FakePeer(1, site="annex"), FakePeer(2), FakePeer(3)

    assert alone.join().wait_seconds == 0
    assert 0 < first.join().wait_seconds <= 0.5
    assert first.join(after=0.5).wait_seconds == 0


def test_nobody_is_awaited_for_a_jobs_own_file(submitter):
    make_batch(submitter, each=[("a", DATA), ("b", b"other")])
    first, _second = FakePeer(1), FakePeer(2)

    assert first.join() == relays.Place(first.place.relay)


def test_failed_sources_are_skipped_up_the_relay_and_then_for_the_server(line):
    a, b, c, d = line

    assert d.sources(skipped=[skip(c)]) == [b.id, a.id]
    assert d.sources(skipped=[skip(c), skip(b)]) == [a.id]
    assert b.sources(skipped=[skip(a)]) == []
    assert c.sources() == [b.id]  # Only one host goes to the server.


def test_host_that_reaches_nobody_is_not_sent_on_for_ever(line):
    skips = [relays.Skip(900 + n, relays.PeerFault.UNREACHABLE, 0) for n in range(relays.MAX_SKIPS)]

    assert len(line[3].sources(skipped=skips[1:])) == 1
    assert line[3].sources(skipped=skips) == []


def test_late_host_goes_to_the_end_and_not_behind_one_that_has_failed(line):
    a, b, c, d = line
    late = FakePeer(5)
    assert late.sources()[0] == d.id

    c.join(skipped=[skip(late)])

    assert FakePeer(6).sources() == [d.id, c.id, b.id, a.id]


def test_late_host_copies_from_a_holder_in_its_rack_which_must_serve_a_whole_copy(batch):
    far, near, late = FakePeer(1, rack="x"), FakePeer(200, rack="y"), FakePeer(2, rack="y")
    for holder in (far, near):
        holder.sync(holdings=[SHA256])

    first, second = late.join().sources

    assert (first.host, first.ip, first.port, second.host) == (near.id, near.ip, 7000, far.id)
    assert near.keyholder.check(first.grant, late.ip).whole


def test_host_that_starts_again_does_not_go_behind_those_behind_it(line):
    a, b, *_ = line
    b.tell(b.leg(ok=False))

    assert b.sources() == [a.id]


def test_grant_is_for_one_file_sender_and_receiver_and_ends_by_the_senders_clock(line):
    a, b, c, _ = line
    token = b.join().sources[0].grant

    a.clock += grants.GRANT_SECONDS - 1
    grant = a.keyholder.check(token, b.ip)
    assert (grant.subject, grant.receiver, grant.whole) == (SHA256, b.id, False)
    forged = grants.sign(grant, "another key")
    for sender, text, origin in [(c, token, b), (a, token, c), (a, forged, b), (a, "é.é", b)]:
        with pytest.raises(grants.BadGrant):
            sender.keyholder.check(text, origin.ip)
    a.clock += 30
    with pytest.raises(grants.BadGrant, match="expired"):
        a.keyholder.check(token, b.ip)
    assert a.keyholder.peer(a.ip, 1).key not in str(a.row.stored_listener)


def test_only_hosts_of_one_pool_site_and_volunteer_meet(batch, submitter, outsider):
    mine, mine_too, theirs, ownerless = (FakePeer(n, "foreign") for n in range(1, 5))
    for peer, owner in [(mine, submitter), (mine_too, submitter), (theirs, outsider)]:
        peer.row.owner = owner
        peer.row.save()
    others = [
        FakePeer(5),
        FakePeer(6, "campus"),
        FakePeer(7, site="annex"),
        FakePeer(8, ip="fd01::8"),
    ]

    upstreams = gather([mine, mine_too, theirs, ownerless, *others])

    assert {host: up for host, up in upstreams.items() if up} == {mine_too.id: mine.id}
    assert ownerless.place.relay == 0


def test_nobody_is_sent_to_an_address_that_cannot_be_a_host(batch):
    odd, asker = FakePeer(1), FakePeer(2)
    special = ["169.254.0.9", "::ffff:169.254.0.9", "fe80::1%eth0", "0.0.0.0", "224.0.0.1"]

    for odd.ip in [*special, "127.0.0.1", "::1", "255.255.255.255", "example.org"]:
        odd.sync(holdings=[SHA256])
        assert (odd.join().relay, asker.sources()) == (0, [])


@pytest.mark.parametrize("change", ["banned", "revoked", "silent", "left", "deaf", "moved"])
def test_holder_that_is_out_of_the_circle_is_no_source(batch, change):
    holder, asker = FakePeer(1), FakePeer(2)
    holder.sync(holdings=[SHA256])
    assert asker.sources() == [holder.id]

    holder.sync(**{"left": {"trouble": wire.LEFT}, "deaf": {"peer": None}}.get(change, {}))
    columns = {
        "banned": {"standing": "banned"},
        "revoked": {"revoked_at": timezone.now()},
        "silent": {"last_seen": timezone.now().replace(year=2020, day=1), "due_at": None},
        "moved": {"pool": "campus"},
    }
    Host.objects.filter(pk=holder.id).update(**columns.get(change, {}))

    assert asker.sources() == []


def test_host_gets_a_place_only_for_what_it_could_download(line, outsider):
    make_batch(outsider, files=[("secret", b"secret")], cpus=99)
    theirs = relays.Join(SHA256, next(iter(line[0].held)))

    with pytest.raises(NotFound):
        line[1].join(sha256=outsider.files.get().sha256)
    for request in (theirs, relays.Join(SHA256), relays.Join(broadcast=1)):
        with pytest.raises(NotFound):
            joining.join(line[1].row, request, timezone.now())


def test_file_of_a_dataset_is_named_as_a_job_sees_it(submitter):
    make_dataset(submitter, files={"big": DATA})
    batch, peer = make_batch(submitter, datasets="db"), FakePeer(1)
    peer.row.keeps, peer.row.cache_bytes = [wire.DATASET], 100

    peer.join()

    assert batch.links.get().name == "db/big"


def test_listening_costs_a_sync_no_query(site):
    plain, peer = FakeHost(), FakePeer(1)

    assert len(queries_of(plain.sync)) == len(queries_of(peer.sync))
