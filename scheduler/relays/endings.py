"""How links end: by a report that has come down the relay, or by the lack of one."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef

from batchyard import relays
from scheduler.batches.models import Batch
from scheduler.broadcasts.models import Broadcast
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host
from scheduler.relays.models import OPEN, Link, LinkState, Relay

REPORT_TIME = timedelta(minutes=1)
_REPORTED = ("state", "heard_at", "seconds", "from_peers", "from_server", "source", "stored_skips")


@transaction.atomic
def take(reporter: Host, relay_id: int, report: relays.RelayReport, now: datetime) -> None:
    """A leg steers later hosts and is shown to people. No job or file depends on it."""
    relay = Relay.objects.select_for_update().filter(pk=relay_id).first()
    placed = relay.links.exclude(position=None).order_by("pk") if relay else []
    links = {link.host_id: link for link in placed}
    if reporter.pk not in links:
        return  # Its batch or broadcast has been deleted, most likely.
    # Only a host itself can take back that its copy has arrived.
    legs = {
        leg.host: leg
        for leg in report.legs
        if leg.host == reporter.pk or (leg.host in links and not _is_reported(links[leg.host]))
    }
    named = {leg.source for leg in legs.values() if leg.source}
    sources = set(Host.objects.filter(pk__in=named).values_list("pk", flat=True))
    for host, leg in legs.items():
        link = links[host]
        link.state, link.heard_at = LinkState.ARRIVED if leg.ok else LinkState.FAILED, now
        link.seconds, link.source_id = leg.seconds, leg.source if leg.source in sources else None
        link.from_peers, link.from_server = leg.from_peers, leg.from_server
        link.note_skips(leg.skipped)
    Link.objects.bulk_update([links[host] for host in legs], _REPORTED)


def _is_reported(link: Link) -> bool:
    return link.state == LinkState.ARRIVED and link.seconds is not None


def tidy(now: datetime) -> None:
    _end_unreported(now)
    _remove_orphans()


def _end_unreported(now: datetime) -> None:
    """The links whose hosts no longer need the file. A report that comes later still counts."""
    running = Attempt.objects.filter(
        state=AttemptState.RUNNING, host=OuterRef("host"), job__batch=OuterRef("batch")
    )
    quiet = Link.objects.filter(state__in=OPEN, heard_at__lt=now - REPORT_TIME)
    for pk, subject, holdings in list(quiet.values_list("pk", "relay__subject", "host__holdings")):
        if subject in holdings:
            quiet.filter(pk=pk).update(state=LinkState.ARRIVED, heard_at=now)
    gone = Host.objects.gone(now).filter(pk=OuterRef("host"))
    quiet.filter(Exists(gone)).update(state=LinkState.LOST, heard_at=now)
    # A job can be taken from a dead host before the host's lease has run out.
    silent_since = Exists(gone.filter(last_seen__lt=OuterRef("heard_at")))
    Link.objects.filter(silent_since, state=LinkState.UNHEARD).update(state=LinkState.LOST)
    unneeded = quiet.filter(~Exists(running), batch__isnull=False)
    unneeded.update(state=LinkState.UNHEARD, heard_at=now)


def _remove_orphans() -> None:
    Link.objects.filter(
        ~Exists(Batch.objects.filter(pk=OuterRef("batch"))),
        ~Exists(Broadcast.objects.filter(pk=OuterRef("broadcast"))),
    ).delete()
    with transaction.atomic():
        empty = Relay.objects.filter(~Exists(Link.objects.filter(relay=OuterRef("pk"))))
        idle = list(empty.select_for_update(skip_locked=True).values_list("pk", flat=True)[:500])
        empty.filter(pk__in=idle).delete()
