"""Nudging the steps of a batch that has changed. The sweep finds whatever this misses."""

from django.db import transaction

from scheduler.batches.models import Batch
from scheduler.site import background
from scheduler.steps.kinds import StepKind
from scheduler.steps.models import Step


def nudge_steps_of(batch: Batch) -> None:
    """After the commit, so that no host's request holds a lock for it."""
    steps = Step.objects.waiting().filter(earlier=batch.pk)
    if not batch.has_ended:
        steps = steps.filter(batch__follows=StepKind.FROM, taken__lt=batch.sequence)

    def nudge() -> None:
        for pk in steps.values_list("pk", flat=True):
            background.schedule("feed_step", pk)

    transaction.on_commit(nudge, robust=True)
