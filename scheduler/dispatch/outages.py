"""While the server is away no host can report, so that time counts against no deadline."""

from contextlib import suppress
from datetime import datetime

from django.db import transaction
from django.db.models import F

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.errors import NotFound
from scheduler.regulation.models import Schedule


def make_up_for(began: datetime, ended: datetime) -> None:
    """Move each deadline that was still ahead when the outage began, by its length."""
    later = F("deadline") + (ended - began)
    Schedule.objects.filter(deadline__gt=began).update(deadline=later)
    overtaken = Attempt.objects.filter(
        state=AttemptState.RUNNING, created_at__lte=began, deadline__gt=began
    )
    for pk in list(overtaken.values_list("job__batch", flat=True).distinct()):
        with suppress(NotFound), transaction.atomic():
            lifecycle.lock(Batch(pk=pk))
            overtaken.filter(job__batch=pk).update(deadline=later)
