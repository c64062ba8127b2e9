"""Hosts that listen for other hosts: where, for whom, and the grants that open them."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import msgspec

from batchyard import grants, relays, wire
from scheduler import sealing
from scheduler.hosts.models import Host, Listener, Pool, Standing, in_touch
from scheduler.policy.topology import Spot

_PURPOSE = "peer key"
_MAX_KEY_LENGTH = 200
_NO_HOSTS = [
    ip_network(network) for network in ("0.0.0.0/8", "100.100.100.200/32", "fd00:ec2::/32")
]
"""“This network”, and the clouds' metadata services that are not link-local."""


def note(host: Host, peer: wire.Peer | None, now: datetime, *, is_local: bool) -> list[str]:
    """Take what a sync says, which ``is_local`` if it came over loopback. Returns what to save."""
    if not (peer and (ip := _address_of(peer))):
        listened, host.stored_listener = host.stored_listener, None
        return ["stored_listener"] if listened else []
    listener = Listener(
        ip=str(ip),
        port=peer.port,
        sealed_key=sealing.seal(peer.key, _PURPOSE),
        epoch=now.timestamp() - peer.clock,
        is_usable=is_local if ip.is_loopback else _can_be_a_host(ip),
    )
    host.stored_listener = msgspec.to_builtins(listener)
    return ["stored_listener"]


def _address_of(peer: wire.Peer) -> IPv4Address | IPv6Address | None:
    """None if it makes no sense, which must not cost the host its reports or its lease."""
    try:
        ip = ip_address(peer.ip.partition("%")[0])
    except ValueError:
        return None
    is_key = peer.key.isascii() and len(peer.key) <= _MAX_KEY_LENGTH
    if not (is_key and 0 < peer.port < 2**16 and abs(peer.clock) < 1e12):
        return None
    return getattr(ip, "ipv4_mapped", None) or ip


def _can_be_a_host(ip: IPv4Address | IPv6Address) -> bool:
    """Other hosts will connect to it, on no more than this one's word."""
    is_special = ip.is_unspecified or ip.is_link_local or ip.is_multicast or ip.is_reserved
    return not (is_special or any(ip in network for network in _NO_HOSTS))


@dataclass(frozen=True)
class Peer:
    """A host that may be given others as sources, and be given to them."""

    host: Host
    listener: Listener

    @classmethod
    def of(cls, host: Host) -> "Peer | None":
        listener = host.listener
        is_stranger = host.pool == Pool.FOREIGN and not host.owner_id
        return cls(host, listener) if listener and listener.is_usable and not is_stranger else None

    @cached_property
    def spot(self) -> Spot:
        site, rack = (str(self.host.attributes.get(name, "")) for name in ("site", "rack"))
        return Spot.of(self.host.pk, self.listener.ip, site, rack)

    @property
    def circle(self) -> str:
        """Only hosts of one circle meet. Anyone can volunteer, so there it is one owner's hosts."""
        host, ip = self.host, ip_address(self.listener.ip)
        owner = host.owner_id if host.pool == Pool.FOREIGN else ""
        network = f"{'loopback' if ip.is_loopback else 'ip'}{ip.version}"
        return f"{host.pool}/{owner}/{network}/{self.spot.site[:200]}"

    def mates(self, now: datetime) -> dict[int, "Peer"]:
        """The others of its circle that are in touch, by id."""
        hosts = Host.objects.enrolled().filter(in_touch(now), pool=self.host.pool)
        hosts = hosts.filter(stored_listener__isnull=False)
        hosts = hosts.exclude(standing=Standing.BANNED).exclude(pk=self.host.pk)
        needed = hosts.only("pool", "owner", "attributes", "stored_listener", "trouble")
        circle = self.circle
        return {
            host.pk: peer
            for host in needed
            if (peer := Peer.of(host)) and peer.circle == circle and not peer._has_left
        }

    @property
    def _has_left(self) -> bool:
        return (self.host.trouble or {}).get("code") == "host_left"

    def opened_to(
        self, receiver: "Peer", subject: str, now: datetime, *, whole: bool = False
    ) -> relays.PeerSource | None:
        """None if the site's secret key has changed since this host's last sync."""
        listener = self.listener
        if (key := sealing.unseal(listener.sealed_key, _PURPOSE)) is None:
            return None
        until = now.timestamp() - listener.epoch + grants.GRANT_SECONDS
        grant = grants.Grant(subject, receiver.host.pk, receiver.listener.ip, until, whole)
        return relays.PeerSource(self.host.pk, listener.ip, listener.port, grants.sign(grant, key))
