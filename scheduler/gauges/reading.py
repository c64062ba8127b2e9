"""The bandwidths that have been measured."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from scheduler.gauges.models import Bandwidth
from scheduler.hosts.models import Host
from scheduler.policy.bandwidths import Bandwidths
from scheduler.submitters.models import Submitter

MOST_SHOWN = 100
_FEW = 100


def bandwidths(hosts: Iterable[Host]) -> Bandwidths:
    """What a host has shown with one that has left still counts. It takes one query."""
    racks = {host.pk: str(host.attributes.get("rack", "")) for host in hosts}
    rows = Bandwidth.objects.exclude(rate=None).values_list("sender", "receiver", "rate")
    if len(racks) <= _FEW:  # As in a sync, which must not read a big pool's whole table.
        rows = rows.filter(Q(sender__in=racks) | Q(receiver__in=racks))
    return Bandwidths({(s, r): rate or 0 for s, r, rate in rows if s in racks or r in racks}, racks)


class Neighbour(NamedTuple):
    """``rates`` are the bytes a second to this peer and from it, where they were measured."""

    host: Host
    rates: tuple[float | None, float | None]
    measured_at: datetime | None


def neighbours(host: Host, user: Submitter) -> list[Neighbour]:
    """Those that were measured last, of the ones that ``user`` may see, by name."""
    seen = Host.objects.seen_by(user)
    rows = Bandwidth.objects.exclude(rate=None).select_related("sender", "receiver")
    rows = rows.filter(Q(sender=host, receiver__in=seen) | Q(receiver=host, sender__in=seen))
    latest = list(rows.order_by("-measured_at")[:MOST_SHOWN])
    rates = {(row.sender, row.receiver): row.rate for row in latest}
    peers = {r.receiver if r.sender == host else r.sender: r.measured_at for r in reversed(latest)}
    return [
        Neighbour(peer, (rates.get((host, peer)), rates.get((peer, host))), peers[peer])
        for peer in sorted(peers, key=str)
    ]
