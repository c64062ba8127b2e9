"""Hosts that listen for peers, as the server sees them."""

import hashlib
from datetime import timedelta

from django.utils import timezone

from batchyard import grants, relays, wire
from scheduler.relays import endings, joining
from scheduler.relays.models import Relay
from tests.factories import FakeHost

DATA = b"a big file"
SHA256 = hashlib.sha256(DATA).hexdigest()


def later(seconds):
    return timezone.now() + timedelta(seconds=seconds)


class FakePeer(FakeHost):
    def __init__(self, number, pool="home", ip=None, **attributes):
        super().__init__(f"node-{number}", pool, attributes=attributes, keeps=[wire.INPUT])
        self.id, self.ip, self.clock = self.row.pk, ip or f"10.0.0.{number}", 1000.0 * number
        self.keyholder = grants.Keyholder(lambda: self.clock)
        self.sync()

    def sync(self, reports=(), **fields):
        return super().sync(reports, **{"peer": self.keyholder.peer(self.ip, 7000)} | fields)

    def join(self, after=0, skipped=(), sha256=SHA256):
        """For an attempt, which it takes first if it has none."""
        attempt = next(iter(self.held), None) or self.take()[0].attempt
        request = relays.Join(sha256, attempt, skipped=list(skipped))
        self.place = joining.join(self.row, request, later(after))
        return self.place

    def sources(self, after=0, **fields):
        return [source.host for source in self.join(after, **fields).sources]

    def leg(self, source=None, ok=True, skipped=()):
        peers, server = (len(DATA), 0) if source else (0, len(DATA))
        return relays.Leg(self.id, ok, 2.5, peers, server, source and source.id, list(skipped))

    def tell(self, *legs):
        endings.take(self.row, self.place.relay, relays.RelayReport(list(legs)), timezone.now())


def skip(peer, fault="silent", offset=4):
    return relays.Skip(peer.id, relays.PeerFault(fault), offset)


def gather(peers):
    """Returns each one's upstream, by id."""
    for peer in peers:
        peer.join()
    return {peer.id: next(iter(peer.sources(after=3)), None) for peer in peers}


def add_to(batch, hosts):
    """Give a batch a relay of these rows of hosts, in which the last has skipped the first."""
    now, skips = timezone.now(), [{"host": hosts[0].pk, "fault": "silent", "offset": 10**7}]
    relay = Relay.objects.create(subject=SHA256, circle="home", positions=len(hosts))
    fields = {"name": "reads.fa", "size": 10**8, "joined_at": now, "heard_at": now, "batch": batch}
    for position, host in enumerate(hosts, 1):
        link = relay.links.create(host=host, position=position, state="unheard", **fields)
    leg = {"state": "arrived", "seconds": 9, "from_peers": 10**7, "from_server": 9 * 10**7}
    relay.links.filter(pk=link.pk).update(stored_skips=skips, upstream=hosts[0], **leg)
