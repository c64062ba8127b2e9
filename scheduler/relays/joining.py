"""Giving a host its place. Those that ask at about the same time are lined up as one *wave*."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max, Min

from batchyard import grants, relays
from scheduler.hosts.models import Host
from scheduler.hosts.peers import Peer
from scheduler.policy import topology
from scheduler.relays import errands
from scheduler.relays.errands import Errand
from scheduler.relays.lineup import Lineup
from scheduler.relays.models import OPEN, Link, LinkState, Relay

ASK_AGAIN_SECONDS = 0.2
"""A wave goes as soon as it is complete, and its hosts should not be long in hearing of that."""
ASKS_A_SECOND = 100
"""Of all the hosts of a big wave."""


def join(host: Host, request: relays.Join, now: datetime) -> relays.Place:
    errand = errands.of(host, request)
    if not (peer := Peer.of(host)):
        return relays.Place()
    with transaction.atomic():
        locked = Relay.objects.select_for_update()
        relay, _ = locked.get_or_create(subject=request.subject, circle=peer.circle)
        link = _link(relay, host, errand, now)
        link.note_skips(request.skipped)
        link.save()
        is_new = link.state == LinkState.GATHERING
        if is_new and (wait := _wait(relay, link, peer, errand, now)):
            return relays.Place(relay.pk, wait_seconds=wait)
        lineup = Lineup(relay, peer, now)
        if is_new:
            lineup.place_newcomers()
        return lineup.place({skip.host for skip in request.skipped})


def _link(relay: Relay, host: Host, errand: Errand, now: datetime) -> Link:
    """The host's open one, unless that was for another batch or broadcast."""
    last = relay.links.filter(host=host).order_by("pk").last()
    if last and last.state in OPEN:
        last.heard_at = now
        is_same = (last.batch_id, last.broadcast_id) == (errand.batch, errand.broadcast)
        if is_same or last.state == LinkState.GATHERING:
            return last
        last.state = LinkState.UNHEARD
        last.save()
    link = Link(relay=relay, host=host, name=errand.name, size=errand.size)
    link.batch_id, link.broadcast_id = errand.batch, errand.broadcast
    link.joined_at = link.heard_at = now
    # Those behind it may still have grants for it, so it must not come to stand behind them.
    if last and last.position and now - last.heard_at < timedelta(seconds=grants.GRANT_SECONDS):
        link.state = LinkState.MOVING
        link.position, link.upstream_id = last.position, last.upstream_id
    return link


def _wait(relay: Relay, link: Link, peer: Peer, errand: Errand, now: datetime) -> float:
    """Nothing, once the wave should go."""
    gathering = relay.links.filter(state=LinkState.GATHERING)
    wave = gathering.aggregate(hosts=Count("pk"), first=Min("joined_at"), last=Max("joined_at"))
    if wave["hosts"] == 1 and link.joined_at == now:
        lacking = Lineup(relay, peer, now).lacking
        relay.awaited = min(lacking, errand.takers or lacking)
        relay.save(update_fields=["awaited"])
    if wave["hosts"] >= relay.awaited:
        return 0
    first, last = ((now - wave[end]).total_seconds() for end in ("first", "last"))
    left = topology.gathering_left(errand.size or 0, first, last)
    return min(left, max(ASK_AGAIN_SECONDS, wave["hosts"] / ASKS_A_SECOND))
