"""The bandwidths that have been measured."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from scheduler.gauges.models import Bandwidth
from scheduler.hosts.models import Host
from scheduler.policy.bandwidths import Bandwidths
from scheduler.submitters.models import Submitter

MOST_SHOWN = 50


def bandwidths(hosts: Iterable[Host]) -> Bandwidths:
    """What a host has shown with one that has left still counts. It takes one query."""
    racks = {host.pk: str(host.attributes.get("rack", "")) for host in hosts}
    rows = Bandwidth.objects.exclude(rate=None).values_list("sender", "receiver", "rate")
    return Bandwidths({(s, r): rate for s, r, rate in rows if s in racks or r in racks}, racks)


class Neighbour(NamedTuple):
    """The bytes a second that a host sends to this peer and gets from it, where measured."""

    host: Host
    sends: float | None
    receives: float | None
    measured_at: datetime


def neighbours(host: Host, user: Submitter) -> list[Neighbour]:
    """Those that were measured last, of the ones that ``user`` may see, by name."""
    seen = Host.objects.seen_by(user)
    rows = Bandwidth.objects.exclude(rate=None).select_related("sender", "receiver")
    rows = rows.filter(Q(sender=host, receiver__in=seen) | Q(receiver=host, sender__in=seen))
    found: dict[Host, Neighbour] = {}
    for row in rows.order_by("-measured_at")[: 2 * MOST_SHOWN]:
        peer, way = (row.receiver, "sends") if row.sender == host else (row.sender, "receives")
        known = found.get(peer) or Neighbour(peer, None, None, row.measured_at)
        found[peer] = known._replace(**{way: row.rate})
    return sorted(found.values(), key=lambda neighbour: neighbour.host.name)
