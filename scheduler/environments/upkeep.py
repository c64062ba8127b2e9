"""What time undoes: the bar on a host that had trouble, and an environment that no batch has."""

from contextlib import suppress
from datetime import datetime, timedelta

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch
from scheduler.dispatch import news
from scheduler.environments.models import Environment
from scheduler.errors import NotFound

BARRED_FOR = timedelta(minutes=15)
KEPT_FOR = timedelta(days=1)


def tidy(now: datetime) -> None:
    Environment.objects.filter(batches=None, used_at__lt=now - KEPT_FOR).delete()
    for batch in Batch.objects.active().filter(barred__isnull=False):
        with suppress(NotFound):
            _lift_bars(batch, now)


def _lift_bars(batch: Batch, now: datetime) -> None:
    """A full disk or an index that is down may have been mended."""
    mended = batch.builds.filter(own_trouble=True, ended_at__lt=now - BARRED_FOR)
    if hosts := set(mended.values_list("host", flat=True)).intersection(batch.needs.barred):
        with lifecycle.changing(batch):
            batch.barred = sorted(set(batch.needs.barred) - hosts) or None
            news.announce()
