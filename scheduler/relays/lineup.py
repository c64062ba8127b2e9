"""A relay as it stands: who has the file, who is getting it, and from whom."""

from datetime import datetime, timedelta

from django.db.models import Q

from batchyard import relays
from scheduler.hosts.models import Host
from scheduler.hosts.peers import Peer
from scheduler.policy import topology
from scheduler.relays.models import OPEN, Link, LinkState, Relay

MAX_SOURCES = 4
RECENT = timedelta(minutes=5)
"""For so long an ended link says who has the file, and who has let others down."""


class Lineup:
    """As ``asker`` finds it, under the relay's lock."""

    def __init__(self, relay: Relay, asker: Peer, now: datetime) -> None:
        self._relay, self._asker, self._now = relay, asker, now
        self._peers = asker.mates(now) | {asker.host.pk: asker}
        rows = relay.links.filter(Q(state__in=OPEN) | Q(heard_at__gte=now - RECENT))
        self._links = {link.host_id: link for link in rows.order_by("pk")}
        self._suspects = {skip.host for link in self._links.values() for skip in link.skips}
        holders = Host.objects.filter(pool=asker.host.pool, holdings__icontains=relay.subject)
        held = set(holders.values_list("pk", flat=True)) - self._in(LinkState.GATHERING).keys()
        self._whole = (held | self._in(LinkState.ARRIVED).keys()) & self._peers.keys()

    def _in(self, state: LinkState) -> dict[int, Link]:
        return {host: link for host, link in self._links.items() if link.state == state}

    @property
    def lacking(self) -> int:
        """How many hosts could still ask for a place."""
        return len(self._peers.keys() - self._whole - self._in(LinkState.MOVING).keys())

    def place_newcomers(self) -> None:
        waiting = self._in(LinkState.GATHERING)
        present = [self._peers[host].spot for host in waiting if host in self._peers]
        able = (self._whole | self._in(LinkState.MOVING).keys()) & self._peers.keys()
        senders = [self._peers[host].spot for host in sorted(able - self._suspects)]
        for link in waiting.values():
            link.state = LinkState.UNHEARD  # Unless its host is still there.
        for spot, upstream in topology.line_up(present, senders, self._traffic()):
            self._relay.positions += 1
            link = waiting[spot.host]
            link.state, link.position = LinkState.MOVING, self._relay.positions
            link.upstream_id = upstream.host if upstream else None
        Link.objects.bulk_update(waiting.values(), ["state", "position", "upstream"])
        self._relay.save(update_fields=["positions"])

    def _traffic(self) -> topology.Traffic:
        peers = self._peers
        return topology.Traffic(
            (peers[link.upstream_id].spot, peers[host].spot)
            for host, link in self._in(LinkState.MOVING).items()
            if host in peers and host not in self._whole and link.upstream_id in peers
        )

    def place(self, skipped: set[int]) -> relays.Place:
        """The asker's. If its upstream is of no more use, the next source becomes that."""
        me, moving = self._asker.host.pk, self._in(LinkState.MOVING)
        link = moving[me]
        ahead = {h for h, other in moving.items() if (other.position or 0) < (link.position or 0)}
        able = ((ahead | self._whole) & self._peers.keys()) - skipped - {me}
        count = max(min(MAX_SOURCES, relays.MAX_SKIPS - len(skipped)), 0)
        hosts = self._best_first(able, link)[:count]
        if (upstream := next(iter(hosts), None)) != link.upstream_id:
            link.upstream_id = upstream
            link.save(update_fields=["upstream"])
        subject = self._relay.subject
        sources = [
            self._peers[host].opened_to(self._asker, subject, self._now, whole=host not in ahead)
            for host in hosts
        ]
        return relays.Place(self._relay.pk, list(filter(None, sources)))

    def _best_first(self, able: set[int], link: Link) -> list[int]:
        """Back up its own line, which the skipping of a failed host leaves in one piece."""
        upstreams = {host: each.upstream_id for host, each in self._links.items()}
        line = [host for host in topology.ancestors(link.host_id, upstreams) if host in able]
        line.sort(key=lambda host: host in self._suspects and host != link.upstream_id)
        traffic, spot = self._traffic(), self._asker.spot
        others = able - set(line) - self._suspects
        return line + sorted(others, key=lambda host: traffic.cost(self._peers[host].spot, spot))
