"""The server's side: what it asks hosts to measure, and what it makes of their answers."""

from datetime import timedelta

import pytest
from django.utils import timezone

from batchyard import gauges
from batchyard.gauges import Load, Sounding
from scheduler.gauges import loads, reading, soundings
from scheduler.gauges.models import Bandwidth
from scheduler.hosts.models import Host
from tests.factories import FakeHost
from tests.pages.reading import words
from tests.relays.peers import FakePeer, later

FAST, SLOW = 12e6, 1e6


@pytest.fixture
def trio(site):
    return [FakePeer(number) for number in (1, 2, 3)]


@pytest.fixture
def ask(django_capture_on_commit_callbacks):
    def ask(peers, after=0, doubted=()):
        with django_capture_on_commit_callbacks(execute=True):
            return soundings.ask([peer.row for peer in peers], later(after), doubted)

    return ask


def wanted_of(peer):
    peer.row.refresh_from_db()
    return peer.sync().sound


def measure(peers, rate=FAST, beside=0):
    """Returns how many soundings were made."""
    told = {peer: [Sounding(s.host, rate, beside) for s in wanted_of(peer)] for peer in peers}
    for peer, results in told.items():
        peer.sync(soundings=results)
    return sum(map(len, told.values()))


def between(sender, receiver):
    return reading.bandwidths([sender.row, receiver.row]).between(sender.id, receiver.id)


def test_hosts_sound_only_when_asked_and_once(trio, ask):
    first, second, third = trio
    assert wanted_of(second) == []

    assert ask(trio)

    sources = wanted_of(second)
    assert [source.host for source in sources] == [third.id, first.id]
    assert third.keyholder.check(sources[0].grant, second.ip).subject == gauges.SUBJECT
    assert wanted_of(second) == []


def test_wait_ends_with_the_last_answer(trio, ask):
    ask(trio)

    measure(trio[:2], SLOW)
    assert ask(trio)
    measure(trio[2:], None)

    assert not ask(trio)
    assert between(trio[2], trio[0]) == SLOW


def test_silent_host_is_not_waited_for_and_is_asked_again_later(trio, ask):
    ask(trio)
    measure(trio[1:])
    wanted_of(trio[0])

    assert not ask(trio, after=soundings.PATIENCE.seconds + 1)
    assert measure(trio) == 0
    ask(trio, after=soundings.RETRY.seconds + 1)
    assert measure(trio) == 2


def test_old_figures_are_measured_again_with_no_wait(trio, ask, django_assert_num_queries):
    ask(trio)
    measure(trio)
    with django_assert_num_queries(1):
        ask(trio, after=soundings.RETRY.seconds + 1)

    assert not ask(trio, after=soundings.FRESH.seconds + 1)

    assert measure(trio, SLOW) == 6
    assert between(*trio[:2]) == SLOW


def test_hosts_of_a_doubted_pair_are_measured_again_soon_but_not_at_once(trio, ask):
    trio.append(FakePeer(4))
    doubted = [(trio[0].id, trio[1].id)]
    ask(trio)
    measure(trio)

    ask(trio, doubted=doubted)
    assert measure(trio) == 0
    ask(trio, soundings.DOUBTED.seconds + 1, doubted)
    assert measure(trio, SLOW) == 10


def test_link_that_a_pipeline_fills_keeps_its_figure(trio, ask):
    ask(trio)
    measure(trio)
    ask(trio, after=soundings.FRESH.seconds + 1)

    assert measure(trio, 0.2 * FAST, beside=0.9 * FAST) == 6

    assert between(*trio[:2]) == FAST


def test_first_sounding_of_a_full_link_keeps_what_its_hosts_have_shown(trio, ask):
    ask(trio[:2])
    measure(trio[:2])
    ask(trio[1:])
    measure(trio[1:])

    ask(trio)
    measure(trio, 0.1 * FAST, beside=FAST)

    assert between(trio[0], trio[2]) == FAST


@pytest.mark.parametrize(("seen_after", "rate"), [(-1, FAST), (1, 0)])
def test_sender_that_is_down_keeps_its_figure(trio, ask, seen_after, rate):
    sender, receiver = pair = trio[:2]
    ask(pair)
    measure(pair)
    ask(pair, after=soundings.FRESH.seconds + 1)
    asked_at = Bandwidth.objects.first().asked_at
    Host.objects.filter(pk=sender.id).update(last_seen=asked_at + timedelta(seconds=seen_after))

    receiver.sync(soundings=[Sounding(sender.id, 0)])

    assert between(sender, receiver) == rate


def test_only_hosts_that_may_meet_are_asked(site, ask, django_assert_num_queries):
    apart = [FakePeer(1, site="north"), FakePeer(2, site="south"), FakePeer(3, "campus")]
    apart.append(FakeHost())

    with django_assert_num_queries(0):
        assert not ask(apart)


def test_big_pool_makes_few_soundings(site, ask, monkeypatch):
    monkeypatch.setattr(soundings, "MAX_HOSTS", 4)
    monkeypatch.setattr(gauges, "MAX_SOUNDINGS", 2)
    peers = [FakePeer(number) for number in range(1, 7)]

    ask(peers[::-1])

    assert [len(wanted_of(peer)) for peer in peers] == [0, 0, 2, 2, 2, 2]
    ask(peers[1:])
    assert Bandwidth.objects.count() == 10  # Only the newcomer has any to spare.


def test_figures_that_nobody_needs_are_forgotten(trio, ask):
    ask(trio)

    ask(trio[:2], after=(soundings.KEPT + timedelta(hours=1)).total_seconds())

    assert Bandwidth.objects.count() == 2


def test_unasked_or_senseless_answers_change_nothing(trio, ask):
    first, second, third = trio
    ask(trio[:2])

    first.sync(soundings=[Sounding(second.id, -1), Sounding(third.id, SLOW), Sounding(10**30, 1)])
    second.sync(soundings=[Sounding(first.id, SLOW, beside=1e300)])
    second.sync(soundings=[Sounding(first.id, SLOW)])

    assert list(Bandwidth.objects.values_list("rate", flat=True)) == [None, None]


@pytest.mark.parametrize(
    ("load", "taken", "cores", "speed"),
    [
        (None, 0, 8, 1),
        (Load(64), 3, 5, 1),
        (Load(2, 25), 0, 2, 0.25),
        (Load(2), 6, 0.5, 1),
        (Load(-1, 50), 0, 8, 1),
        (Load(2, 10**30), 0, 8, 1),
    ],
)
def test_what_a_host_of_eight_slots_has_for_a_pipeline(host, load, taken, cores, speed):
    host.sync(load=Load(1, 10))

    host.sync(load=load)

    row = Host.objects.get()
    assert (loads.free_cores(row, taken), loads.speed(row)) == (cores, speed)


def test_hosts_page_shows_its_gauges(trio, ask, client, submitter):
    first, second, third = trio
    ask(trio)
    first.sync(soundings=[Sounding(second.id, FAST), Sounding(third.id, 0)], load=Load(1.5, 25))
    second.sync(soundings=[Sounding(first.id, SLOW)])
    client.force_login(submitter)

    shown = " ".join(words(client.get(f"/hosts/{first.id}/")).split())

    assert "Cores that jobs can get 1.5, for 25% of the time" in shown
    assert "node-2 1 MB 12 MB" in shown
    assert "node-3 no connection" in shown


def test_volunteer_sees_no_other_owners_host(trio, submitter):
    Host.objects.exclude(pk=trio[2].id).update(owner=submitter)
    submitter.approved, now = False, timezone.now()
    for peer in trio[1:]:
        Bandwidth.objects.create(sender=trio[0].row, receiver=peer.row, rate=1, asked_at=now)

    assert [each.host for each in reading.neighbours(trio[0].row, submitter)] == [trio[1].row]
