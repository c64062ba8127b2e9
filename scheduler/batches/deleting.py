"""Deleting a batch: its bytes come back at once, and its rows go in the background."""

from collections.abc import Callable

from django.db import transaction
from django.utils import timezone

from scheduler.batches import holds, lifecycle
from scheduler.batches.models import Batch, Job
from scheduler.database.sets import CHUNK
from scheduler.dispatch import news
from scheduler.dispatch.models import Attempt, CheckpointFile, LivePiece, Output
from scheduler.pipelines.models import Pipeline
from scheduler.site import background
from scheduler.steps import parting
from scheduler.steps.models import Loan
from scheduler.submitters import quota


def delete(batch: Batch) -> None:
    """Delete a batch in any state. Hosts stop its jobs."""
    with transaction.atomic():
        lifecycle.lock(batch)
        hide(batch)
    holds.release(batch)


def hide(batch: Batch) -> None:
    """The part of deleting that happens under the batch's lock."""
    quota.change(quota.lock(batch.submitter_id), stored=-batch.produced_bytes)
    batch.output_bytes = batch.log_bytes = batch.package_bytes = 0
    batch.purge_at = timezone.now()
    batch.save()
    news.announce()
    background.schedule("purge", batch.pk)


def purge(batch: Batch, renew: Callable[[], None] = lambda: None) -> None:
    """Remove a hidden batch's rows, in short transactions. It can be run again after a crash."""
    holds.release(batch)
    if batch.has_steps:
        parting.part(batch, renew)
    batch.packages.all().delete()
    Pipeline.objects.filter(batch=batch).delete()
    while ids := list(batch.jobs.values_list("pk", flat=True)[:CHUNK]):
        renew()
        # To delete by a join, Django joins the table to itself too. With stale statistics
        # PostgreSQL then takes time by the cube of the rows.
        attempts = Attempt.objects.filter(job__in=ids)
        with transaction.atomic():
            Loan.objects.filter(job__in=ids).delete()
            Output.objects.filter(attempt__in=attempts).delete()
            LivePiece.objects.filter(attempt__in=attempts).delete()
            CheckpointFile.objects.filter(job__in=ids).delete()
            attempts.delete()
            Job.objects.filter(pk__in=ids).delete()
    Batch.objects.filter(pk=batch.pk).delete()
