"""The periodic work that finds whatever is unfinished, whatever became of its task."""

from datetime import datetime
from itertools import groupby, islice

from django.contrib.sessions.models import Session
from django.db.models import F, Q, QuerySet

from scheduler.admission import ending
from scheduler.allowances import metering
from scheduler.batches import jobs, retention
from scheduler.batches.models import PACKAGE_DUE, Batch, BatchState
from scheduler.boinc import uploads as boinc_uploads
from scheduler.datasets import removing
from scheduler.dispatch import direct, pacing, silence
from scheduler.dispatch.models import Attempt
from scheduler.environments import upkeep
from scheduler.files import disk, storage, uploads
from scheduler.packages import daily
from scheduler.pilots import vanished
from scheduler.regulation import shares
from scheduler.relays import endings
from scheduler.remote import leases
from scheduler.rounds import closing
from scheduler.site import background
from scheduler.site.models import Lease
from scheduler.steps.models import Step
from scheduler.submitters import quota


def unfinished(now: datetime) -> dict[str, QuerySet[Batch]]:
    """For each task that works on a batch, the batches that need it."""
    visible = Batch.objects.visible()
    running_low = Q(hooks_jobs=True, cursor__lt=F("total"), ready_count__lt=jobs.WINDOW)
    return {
        "prepare": visible.filter(state=BatchState.PREPARING).exclude(remote__awaits_jobs=True),
        "prepare_jobs": visible.runnable().filter(Q(unprepared__gt=0) | running_low),
        "check_results": visible.filter(
            pk__in=Attempt.objects.awaiting_check().values("job__batch")
        ),
        "feed_step": visible.filter(pk__in=Step.objects.due().values("pk")),
        "package": visible.filter(PACKAGE_DUE),
        "purge": Batch.objects.filter(purge_at__lte=now),
    }


def sweep(now: datetime) -> None:
    """Every few seconds."""
    silence.sweep(now)
    pacing.count_hosts(now)
    quota.review()
    closing.close_abandoned(now)
    background.schedule("regulate")
    for task, batches in unfinished(now).items():
        rows = batches.order_by("submitter", "pk").values_list("submitter", "pk")
        for _, theirs in groupby(list(rows), lambda row: row[0]):
            for _, pk in islice(theirs, background.SEATS):
                background.schedule(task, pk)


def tidy(now: datetime) -> None:
    """Every minute. On a full disk some steps fail, and those that make room must still run."""
    failures = []
    for step in (
        _start_daily_packaging,
        retention.enforce,
        leases.retire_expired,
        ending.end_due,
        vanished.strike_off,
        uploads.remove_abandoned,
        removing.remove_abandoned,
        direct.remove_abandoned,
        boinc_uploads.remove_abandoned,
        storage.collect_garbage,
        disk.remove_stale_scratch,
        shares.forget_old,
        upkeep.tidy,
        endings.tidy,
        metering.note_disk,
        _drop_expired_rows,
    ):
        try:
            step(now)
        except Exception as error:
            failures.append(error)
    if failures:
        raise ExceptionGroup("Tidying up failed in part", failures)


def _start_daily_packaging(now: datetime) -> None:
    if daily.is_due(now):
        background.schedule("package_daily")


def _drop_expired_rows(now: datetime) -> None:
    Lease.objects.filter(expires_at__lte=now).delete()
    Session.objects.filter(expire_date__lte=now).delete()
