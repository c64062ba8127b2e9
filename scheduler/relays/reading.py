"""How the big files of a batch or a broadcast have reached their hosts."""

from dataclasses import dataclass

from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Sum
from django.utils.translation import gettext_lazy as _

from batchyard.relays import PeerFault
from scheduler import phrases
from scheduler.batches.models import Batch
from scheduler.broadcasts.models import Broadcast
from scheduler.hosts.models import Host
from scheduler.relays.models import OPEN, Link, LinkState

MOST_FILES = 5
MOST_HOSTS = 2000
"""Of one file. Totals count them all."""
_SETBACKS = {
    PeerFault.WRONG_BYTES: _("%(host)s sent wrong bytes, which %(receiver)s threw away."),
    PeerFault.SILENT: _("%(host)s fell silent after %(size)s, and %(receiver)s skipped it."),
    PeerFault.CLOSED: _("%(host)s broke off after %(size)s, and %(receiver)s skipped it."),
    PeerFault.STALLED: _("%(host)s got no further than %(size)s, and %(receiver)s skipped it."),
    PeerFault.REFUSED: _("%(host)s refused to send the file to %(receiver)s."),
    PeerFault.UNREACHABLE: _("%(receiver)s could not reach %(host)s."),
}
"""The gravest first."""


@dataclass
class Setback:
    """``receiver`` gave up ``host`` as its source."""

    host: str
    receiver: str
    fault: PeerFault
    offset: int

    def __str__(self) -> str:
        host, receiver = phrases.isolated(self.host), phrases.isolated(self.receiver)
        size = phrases.size(self.offset)
        return _SETBACKS[self.fault] % {"host": host, "receiver": receiver, "size": size}


@dataclass
class Journey:
    """Of one file. Its ``links`` are in the order of their relays."""

    name: str
    sha256: str  # Empty for a stream.
    size: int | None
    hosts: int
    arrived: int
    from_peers: int
    from_server: int
    seconds: float | None  # The longest that a host took.
    links: list[Link]
    setbacks: list[Setback]


def marked(batches: QuerySet[Batch]) -> QuerySet[Batch]:
    """Each says whether it ``has_links``, which spares most pages a query."""
    return batches.annotate(has_links=Exists(Link.objects.filter(batch=OuterRef("pk"))))


def of_batch(batch: Batch, most_hosts: int = MOST_HOSTS) -> list[Journey]:
    if not getattr(batch, "has_links", True):
        return []
    return _journeys(batch.links.all(), most_hosts, is_over=batch.has_ended)


def of_broadcast(broadcast: Broadcast, most_hosts: int = MOST_HOSTS) -> list[Journey]:
    """A stream has two, if some hosts came after its end."""
    return _journeys(broadcast.links.all(), most_hosts, is_over=False)


def _journeys(links: QuerySet[Link], most_hosts: int, *, is_over: bool) -> list[Journey]:
    """Of the biggest files in which peers had a part. One host's own download is no news."""
    files = links.values("relay__subject").annotate(
        its_name=Max("name"),
        its_size=Max("size"),
        hosts=Count("host", distinct=True),
        arrived=Count("host", distinct=True, filter=Q(state=LinkState.ARRIVED)),
        by_peers=Sum("from_peers"),
        by_server=Sum("from_server"),
        longest=Max("seconds", filter=Q(state=LinkState.ARRIVED)),
        upstreams=Count("upstream"),
    )
    shared = files.filter(Q(hosts__gt=1) | Q(upstreams__gt=0) | Q(by_peers__gt=0))
    journeys = []
    for file in shared.order_by("-its_size", "relay__subject")[:MOST_FILES]:
        rows = links.filter(relay__subject=file["relay__subject"]).order_by(
            "relay", "position", "pk"
        )
        setbacks, blamed = _setbacks(rows)
        listed = list(rows.select_related("host", "upstream", "source")[:most_hosts])
        for link in listed:
            if link.state in OPEN and not link.host.is_in_touch:
                link.state = LinkState.LOST
            elif link.state in OPEN and (is_over or link.host_id in blamed):
                link.state = LinkState.UNHEARD
        journeys.append(
            Journey(
                name=file["its_name"],
                sha256="" if file["its_size"] is None else file["relay__subject"],
                size=file["its_size"],
                hosts=file["hosts"],
                arrived=file["arrived"],
                from_peers=int(file["by_peers"]),
                from_server=int(file["by_server"]),
                seconds=file["longest"],
                links=listed,
                setbacks=setbacks,
            )
        )
    return journeys


def _setbacks(links: QuerySet[Link]) -> tuple[list[Setback], set[int]]:
    """And the hosts that they name."""
    troubled = links.exclude(stored_skips=[]).select_related("host")[:MOST_HOSTS]
    skips = [(link.host.name, skip) for link in troubled for skip in link.skips]
    skips.sort(key=lambda pair: list(_SETBACKS).index(pair[1].fault))
    named = Host.objects.filter(pk__in={skip.host for _, skip in skips})
    names = dict(named.values_list("pk", "name"))
    found = [Setback(names[s.host], by, s.fault, s.offset) for by, s in skips if s.host in names]
    return found, set(names)
