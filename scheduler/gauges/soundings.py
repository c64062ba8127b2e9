"""Having hosts measure their bandwidth, which they do only when a pipeline needs it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from django.db import transaction

from batchyard import gauges
from batchyard.relays import PeerSource
from scheduler.dispatch import news
from scheduler.gauges import reading
from scheduler.gauges.models import Bandwidth
from scheduler.hosts.models import Host
from scheduler.hosts.peers import Peer
from scheduler.policy.bandwidths import Pair, after_sounding, pairs_to_measure

MAX_HOSTS = 16
PATIENCE = timedelta(seconds=6)
"""How long a first figure is worth waiting for."""
UNDER_WAY = timedelta(seconds=20)
"""How long a sounding that has no answer keeps a pipeline from moving."""
FRESH = timedelta(minutes=10)
RETRY = timedelta(minutes=2)
"""For a pair that has no way, or gave no answer."""
DOUBTED = timedelta(minutes=1)
"""For the hosts of a pair that holds up a pipeline more than its figure explains."""
KEPT = timedelta(days=7)
_MAX_RATE = 1e12


def ask(hosts: Iterable[Host], now: datetime, doubted: Collection[Pair] = ()) -> bool:
    """Have the first of ``hosts`` measure what is unknown, old or ``doubted`` between them.

    Returns whether to wait for that. While all is fresh, it takes one query.
    """
    pairs = {*_pairs_among(hosts), *doubted}
    rows = Bandwidth.objects.filter(receiver__in={receiver for _, receiver in pairs})
    known = {(row.sender_id, row.receiver_id): row for row in rows}
    # A big pool's likeliest hosts keep changing, and would find new pairs without end.
    lately = {pair for pair, row in known.items() if now < row.asked_at + FRESH}
    counts = Counter(receiver for _, receiver in lately)
    pairs = {p for p in pairs if p in lately or p in doubted or counts[p[1]] < gauges.MAX_SOUNDINGS}
    # Either host's own link may be what has slowed, so all their pairs are measured together.
    ripe = [pair for pair in doubted if pair not in known or now > known[pair].asked_at + DOUBTED]
    suspects = {pk for pair in ripe for pk in pair}
    fresh = {p for p, row in known.items() if suspects.isdisjoint(p) and now < _due_at(row)}
    if due := sorted(pairs - fresh):
        # No host may be locked after a batch, as the caller's may be.
        transaction.on_commit(lambda: _order(due, now), robust=True)
    return any(pair not in known or _is_coming(known[pair], now) for pair in pairs)


def are_under_way(hosts: Collection[int], now: datetime) -> bool:
    """Between any of them. A link that has slowed may then be known for only some of its pairs."""
    awaited = Bandwidth.objects.filter(is_awaited=True, asked_at__gt=now - UNDER_WAY)
    return awaited.filter(sender__in=hosts, receiver__in=hosts).exists()


def _pairs_among(hosts: Iterable[Host]) -> list[Pair]:
    circles = defaultdict(list)
    for peer in filter(None, map(Peer.of, hosts)):
        circles[peer.circle].append(peer.host.pk)
    pairs: list[Pair] = []
    room = MAX_HOSTS
    for members in circles.values():
        if len(chosen := sorted(members[:room])) > 1:
            pairs += pairs_to_measure(chosen, gauges.MAX_SOUNDINGS)
            room -= len(chosen)
    return pairs


def _due_at(row: Bandwidth) -> datetime:
    return row.asked_at + (FRESH if row.rate and not row.is_awaited else RETRY)


def _is_coming(row: Bandwidth, now: datetime) -> bool:
    return row.is_awaited and row.rate is None and now - row.asked_at < PATIENCE


def _order(pairs: Collection[Pair], now: datetime) -> None:
    rows = [Bandwidth(sender_id=s, receiver_id=r, asked_at=now) for s, r in pairs]
    Bandwidth.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["sender", "receiver"],
        update_fields=["asked_at", "is_awaited"],
    )
    Bandwidth.objects.filter(asked_at__lt=now - KEPT).delete()
    Host.objects.filter(pk__in={receiver for _, receiver in pairs}).update(owes_soundings=True)
    news.announce()


def hand_out(host: Host, now: datetime) -> list[PeerSource]:
    """The peers that ``host`` is to read from, in turn. Each is named once."""
    if not host.owes_soundings:
        return []
    Host.objects.filter(pk=host.pk).update(owes_soundings=False)
    if not (receiver := Peer.of(host)):
        return []
    rows = Bandwidth.objects.filter(receiver=host, is_awaited=True, asked_at__gt=now - RETRY)
    rows = rows.filter(sender__in=Host.objects.online(now)).select_related("sender")
    senders = [Peer.of(row.sender) for row in rows]
    mates = [peer for peer in senders if peer and peer.circle == receiver.circle]
    mates.sort(key=lambda peer: (peer.host.pk < host.pk, peer.host.pk))  # Not all the same first.
    sources = (peer.opened_to(receiver, gauges.SUBJECT, now) for peer in mates)
    return list(filter(None, sources))[: gauges.MAX_SOUNDINGS]


def take(host: Host, soundings: Sequence[gauges.Sounding], now: datetime) -> None:
    """What was not asked for is ignored, as is a figure that makes no sense."""
    told = {s.sender: s for s in soundings[: gauges.MAX_SOUNDINGS]}
    if not told:
        return
    rows = Bandwidth.objects.filter(receiver=host, is_awaited=True).select_related("sender")
    if not (answered := [row for row in rows if row.sender_id in told]):
        return
    known = reading.bandwidths([host, *(row.sender for row in answered)])
    for row in answered:
        rate, beside = told[row.sender_id].rate, told[row.sender_id].beside
        row.is_awaited = False
        if rate is not None and _is_credible(row, rate) and 0 <= beside < _MAX_RATE:
            before = known.between(row.sender_id, host.pk)
            is_founded = known.has_seen(row.sender_id) and known.has_seen(host.pk)
            row.rate = after_sounding(before if is_founded else None, rate, beside)
            row.measured_at = now
    Bandwidth.objects.bulk_update(answered, ["rate", "measured_at", "is_awaited"])


def _is_credible(row: Bandwidth, rate: float) -> bool:
    """A sender that no longer calls the server either is down, which says nothing of its link."""
    if rate == 0:
        return not row.rate or row.sender.last_seen >= row.asked_at
    return 1 <= rate < _MAX_RATE
