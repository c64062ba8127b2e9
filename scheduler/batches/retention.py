"""Batches that have ended expire, if admins set a period, and never without a warning."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from scheduler.batches import deleting, holds
from scheduler.batches.models import ENDED, Batch
from scheduler.site.models import SiteSettings
from scheduler.submitters import notices
from scheduler.submitters.models import Notice


def _warning(period: timedelta) -> timedelta:
    return min(timedelta(days=7), period / 2)


def expires_at(batch: Batch, site: SiteSettings, now: datetime | None = None) -> datetime | None:
    if not site.retention_days or batch.keep or not batch.finished_at:
        return None
    period = timedelta(days=site.retention_days)
    warned_at = batch.expiry_warned_at or now or timezone.now()
    return max(batch.finished_at + period, warned_at + _warning(period))


def enforce(now: datetime) -> None:
    site = SiteSettings.load()
    ended = Batch.objects.visible().filter(state__in=ENDED, keep=False)
    period = timedelta(days=site.retention_days or 0)
    due = ended.filter(finished_at__lte=now - period + _warning(period))
    if not site.retention_days:
        due = due.none()
    # A warning given under a shorter period, since lengthened or lifted, no longer counts.
    ended.exclude(expiry_warned_at=None).exclude(pk__in=due).update(expiry_warned_at=None)

    expired = Q(finished_at__lte=now - period, expiry_warned_at__lte=now - _warning(period))
    due = due.filter(Q(expiry_warned_at=None) | expired)
    for pk in list(due.values_list("pk", flat=True)):
        with transaction.atomic():
            if batch := due.locked().filter(pk=pk).first():
                _warn_or_expire(batch, site, now)
        if batch and batch.purge_at:
            holds.release(batch)


def _warn_or_expire(batch: Batch, site: SiteSettings, now: datetime) -> None:
    expiry = expires_at(batch, site, now)
    assert expiry
    about = {"batch": batch.pk, "name": batch.name}
    if not batch.expiry_warned_at:
        batch.expiry_warned_at = now
        batch.save(update_fields=["expiry_warned_at"])
        code = Notice.Code.BATCH_EXPIRING
        notices.tell(batch.submitter_id, code, **about, expires_at=expiry.isoformat())
    else:
        deleting.hide(batch)
        notices.tell(batch.submitter_id, Notice.Code.BATCH_EXPIRED, **about)
