"""Which hosts are to have a broadcast, and what they say of their copies.

A sync only tells a host that a counter has changed. All else is here, in requests of its own.
"""

import math
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from batchyard import wire
from batchyard.broadcasts import Progress, WantedFiles
from scheduler.broadcasts import contents
from scheduler.broadcasts.models import UNDER_WAY, Broadcast, Copy, CopyState
from scheduler.errors import NotFound
from scheduler.files.uploads import MAX_BYTES
from scheduler.hosts.models import Client, Host, in_touch
from scheduler.phrases import storable
from scheduler.policy.matching import Offer
from scheduler.reasons import Reason, because
from scheduler.submitters import quota

REVIEW_SECONDS = 300
"""How often a host asks about broadcasts that did not suit it."""


def offer_to_pool(broadcast: Broadcast, now: datetime) -> None:
    """List the hosts that are there now, for its sender to wait for. The ledger must be locked."""
    hosts = Host.objects.enrolled().filter(in_touch(now), pool=broadcast.pool, client=Client.AGENT)
    profiles = hosts.profiles(without=["stored_record", "holdings"])
    new = (_copy(broadcast, host.id, host.offer) for (host,) in profiles)
    Copy.objects.bulk_create(filter(None, new), batch_size=500, ignore_conflicts=True)


def to_fetch(host: Host) -> WantedFiles:
    """A host that has come or changed since a broadcast began is listed now."""
    decided = Copy.objects.filter(host=host, state__in=[CopyState.READY, CopyState.FAILED])
    theirs = _of_pool(host).exclude(pk__in=decided.values("broadcast"))
    offer, undecided = host.offer, list(theirs.order_by("pk"))
    due = [each for each in undecided if host.takes_work and _enlist(each, host, offer)]
    files = [file for each in due if (file := contents.if_there(each))]
    return WantedFiles(files, REVIEW_SECONDS if len(files) < len(undecided) else None)


def broadcast_for(host: Host, pk: int) -> Broadcast:
    """One that the host has been told to fetch."""
    told = Copy.objects.filter(host=host).exclude(state=CopyState.SKIPPED)
    if broadcast := _of_pool(host).filter(pk=pk, pk__in=told.values("broadcast")).first():
        return broadcast
    raise NotFound("not_found", _("This host has no such broadcast to fetch."))


def note(host: Host, broadcast: Broadcast, progress: Progress) -> None:
    """The host's word goes into the report, and decides nothing else."""
    state, reason = CopyState.RECEIVING, None
    if progress.error and (reason := _obstacle(broadcast, host.offer)):
        state = CopyState.SKIPPED  # As a stream that has outgrown its cache.
    elif progress.error:
        state = CopyState.FAILED
        reason = because("broadcast_failed", detail=storable(progress.error, 1000))
    elif progress.ended:
        state = CopyState.READY
    broadcast.copies.filter(host=host, state__in=UNDER_WAY).update(
        state=state,
        reason=reason,
        received_bytes=min(max(progress.received, 0), MAX_BYTES),
        seconds=max(progress.seconds, 0) if math.isfinite(progress.seconds) else 0,
    )


def _of_pool(host: Host) -> QuerySet[Broadcast]:
    return Broadcast.objects.with_files().filter(pool=host.pool)


def _enlist(broadcast: Broadcast, host: Host, offer: Offer) -> bool:
    """Bring the host's row up to date, and say whether it is to fetch the file."""
    rows, copy = broadcast.copies.filter(host=host), _copy(broadcast, host.pk, offer)
    is_due = bool(copy and not copy.reason)
    row = rows.first()
    if (row and copy and row.reason == copy.reason) or not (row or copy):
        return is_due
    with transaction.atomic():
        quota.lock(broadcast.upload.submitter_id)
        if not Broadcast.objects.filter(pk=broadcast.pk).exists():
            return False
        rows.delete()
        if copy:
            copy.save()
    return is_due


def _copy(broadcast: Broadcast, host_id: int, offer: Offer) -> Copy | None:
    """None for a host that the sender did not mean."""
    if broadcast.requirement and not offer.traits.meet(broadcast.requirement):
        return None
    reason = _obstacle(broadcast, offer)
    state = CopyState.SKIPPED if reason else CopyState.WAITING
    return Copy(broadcast=broadcast, host_id=host_id, state=state, reason=reason)


def _obstacle(broadcast: Broadcast, offer: Offer) -> Reason | None:
    if offer.only_submitters and broadcast.upload.submitter_id not in offer.only_submitters:
        return because("broadcast_not_welcome")
    if wire.INPUT not in offer.keeps:
        return because("broadcast_old_agent")
    if broadcast.size > offer.cache_bytes:
        return because("broadcast_small_cache", cache_bytes=offer.cache_bytes)
    return None
