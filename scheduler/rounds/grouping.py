"""How the items of a map are grouped into jobs."""

from datetime import datetime

from scheduler.batches.models import Batch
from scheduler.hosts.models import Host


def sizes(batch: Batch, items: int, groups: int | None, now: datetime) -> list[int]:
    """The items in each job of a new round. ``groups`` fixes that many equal ones."""
    count = min(items, groups or 4 * max(Host.objects.enrolled().count(), 1))
    return [items // count + (n < items % count) for n in range(count)]
