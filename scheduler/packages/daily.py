"""The daily round: package what is new, then send each submitter one message about it."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import groupby

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from scheduler.batches.models import Batch
from scheduler.database.sets import chunked
from scheduler.errors import NotFound
from scheduler.packages import building
from scheduler.packages.models import Package
from scheduler.site.background import Superseded
from scheduler.site.models import Milestone, SiteSettings
from scheduler.submitters import notices
from scheduler.submitters.models import Notice

logger = logging.getLogger(__name__)

MILESTONE = "daily packaging"


def is_due(now: datetime) -> bool:
    """Whether the set hour has come since the last round, so that one missed is made up."""
    hour = SiteSettings.load().package_hour
    latest = timezone.localtime(now).replace(hour=hour, minute=0, second=0, microsecond=0)
    if latest > now:
        latest -= timedelta(days=1)
    last_round = Milestone.objects.get_or_create(name=MILESTONE, defaults={"at": now})[0]
    return last_round.at < latest


def run(now: datetime, renew: Callable[[], None] = lambda: None) -> list[Package]:
    """Do the round, and return the packages that it made."""
    with_news = Batch.objects.visible().filter(sequence__gt=F("packaged"))
    made = []
    for pk in list(with_news.values_list("pk", flat=True)):
        if (batch := with_news.filter(pk=pk).first()) and (package := _package(batch, renew)):
            made.append(package)
    _announce(now)
    return made


def _package(batch: Batch, renew: Callable[[], None]) -> Package | None:
    wanted = batch.sequence
    try:
        # Another run may package part of it first. Then this one takes the rest.
        while batch.packaged < wanted:
            if package := building.build(batch, renew):
                return package
    except NotFound:
        pass  # Deleted meanwhile.
    except Superseded:
        raise
    except Exception:
        # One batch must not cost everyone else their packages. The sweep tries this one again.
        logger.exception("Packaging batch %s failed", batch.pk)
        Batch.objects.filter(pk=batch.pk).update(to_package=wanted)
    return None


@transaction.atomic
def _announce(now: datetime) -> None:
    Milestone.mark(MILESTONE, now)  # Its row lock makes two rounds announce one after the other.
    new = Package.objects.filter(announced=False, batch__purge_at=None).select_related("batch")
    packages = list(new.order_by("batch__submitter", "batch", "number"))
    for submitter_id, theirs in groupby(packages, lambda package: package.batch.submitter_id):
        listed = [
            {"batch": p.batch_id, "name": p.batch.name, "number": p.number}
            | {"jobs": p.jobs, "size": p.size}
            for p in theirs
        ]
        notices.tell(submitter_id, Notice.Code.NEW_PACKAGES, packages=listed)
    for chunk in chunked(package.pk for package in packages):
        Package.objects.filter(pk__in=chunk).update(announced=True)
