"""A chain as it stands: who has the file, who is getting it, and from whom."""

from datetime import datetime, timedelta

from django.db.models import Q

from batchyard import relays
from scheduler.broadcast.models import OPEN, Chain, Link, LinkState
from scheduler.hosts.models import Host
from scheduler.hosts.peers import Peer
from scheduler.policy import chains

MAX_SOURCES = 4
RECENT = timedelta(minutes=5)
"""For so long an ended link says who has the file, and who has let others down."""


class Lineup:
    """As ``asker`` finds it, under the chain's lock."""

    def __init__(self, chain: Chain, asker: Peer, now: datetime) -> None:
        self._chain, self._asker, self._now = chain, asker, now
        self._peers = asker.mates(now) | {asker.host.pk: asker}
        rows = chain.links.filter(Q(state__in=OPEN) | Q(heard_at__gte=now - RECENT))
        self._links = {link.host_id: link for link in rows.order_by("pk")}
        self._suspects = {skip.host for link in self._links.values() for skip in link.skips}
        holders = Host.objects.filter(pool=asker.host.pool, holdings__icontains=chain.subject)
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
        for spot, upstream in chains.line_up(present, senders, self._traffic()):
            self._chain.positions += 1
            link = waiting[spot.host]
            link.state, link.position = LinkState.MOVING, self._chain.positions
            link.upstream_id = upstream.host if upstream else None
        Link.objects.bulk_update(waiting.values(), ["state", "position", "upstream"])
        self._chain.save(update_fields=["positions"])

    def _traffic(self) -> chains.Traffic:
        peers = self._peers
        return chains.Traffic(
            (peers[link.upstream_id].spot, peers[host].spot)
            for host, link in self._in(LinkState.MOVING).items()
            if host in peers and host not in self._whole and link.upstream_id in peers
        )

    def place(self, skipped: set[int]) -> relays.Place:
        """The asker's."""
        me, moving = self._asker.host.pk, self._in(LinkState.MOVING)
        position = moving[me].position or 0
        ahead = {host for host, link in moving.items() if (link.position or 0) < position}
        able = ((ahead | self._whole) & self._peers.keys()) - skipped - {me}
        line = chains.ancestors(me, {host: link.upstream_id for host, link in self._links.items()})
        traffic, spot = self._traffic(), self._asker.spot
        others = sorted(
            able - set(line) - self._suspects,
            key=lambda host: traffic.cost(self._peers[host].spot, spot),
        )
        count = max(min(MAX_SOURCES, relays.MAX_SKIPS - len(skipped)), 0)
        sources = [
            self._peers[host].opened_to(
                self._asker, self._chain.subject, self._now, whole=host not in ahead
            )
            for host in [*(host for host in line if host in able), *others][:count]
        ]
        followed = any(link.upstream_id == me for link in moving.values())
        return relays.Place(self._chain.pk, list(filter(None, sources)), followed=followed)
