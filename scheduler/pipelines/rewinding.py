"""Bringing the pipelines of a restored site back to the saves that its backup has."""

from datetime import datetime

from scheduler.dispatch import outcomes
from scheduler.pipelines import gangs
from scheduler.pipelines.models import Pipeline


def take_back_stages(now: datetime) -> None:
    """Their hosts may be past later saves, and would never give the items of those again."""
    running = Pipeline.objects.filter(batch__running__gt=0, batch__purge_at=None)
    for pk in list(running.values_list("pk", flat=True)):
        with gangs.locked(pk, now) as gang:
            for attempt in filter(None, map(gang.attempt_at, gang.stations)):
                outcomes.take_back(gang.books, attempt)
