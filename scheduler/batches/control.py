"""What a submitter can do to a batch. But for `extend`, twice is the same as once."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db.models import Max, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.batches import failures, false_starts, jobs, lifecycle, limits
from scheduler.batches.causes import is_bystander
from scheduler.batches.lifecycle import BatchMove, JobMove
from scheduler.batches.models import ENDED, Batch, BatchState, Job, JobState
from scheduler.batches.rules import Rules
from scheduler.cohorts import cohorts
from scheduler.cohorts.models import Cohort
from scheduler.database.sets import chunked
from scheduler.datasets import using
from scheduler.dispatch import attempts, news
from scheduler.errors import Conflict
from scheduler.reasons import because
from scheduler.site.models import SiteSettings
from scheduler.steps.models import UNFIT
from scheduler.submitters.models import Submitter
from scheduler.trust import rechecking

MAX_ROWS_AHEAD = 200_000
_AFRESH = {
    "failures": 0,
    "losses": 0,
    "rejections": 0,
    "reason": None,
    "cause": "",
    "sequence": None,
}
_CANCELLED = {"needs_hook": False, "reason": None, "cause": ""}
_CHANGES = {
    "cpus": "cpus_changed",
    "memory_bytes": "memory_changed",
    "disk_bytes": "disk_changed",
    "gpus": "gpus_changed",
    "time_limit_seconds": "time_limit_changed",
    "resumable": "resumable_changed",
}


def pause(batch: Batch, *, actor: Submitter) -> None:
    """Start no more jobs. Those that run go on to their end."""
    with lifecycle.changing(batch):
        if batch.state != BatchState.PAUSED:
            lifecycle.move_batch(batch, BatchMove.PAUSE, actor=actor)


def resume(batch: Batch, *, actor: Submitter) -> None:
    """Start jobs again. After a trial that lets the rest go; during one, the trial goes on."""
    with lifecycle.changing(batch):
        if batch.only_held_left:
            text = _("Only held jobs are left. Retry them with new limits, or cancel the batch.")
            raise Conflict("jobs_held", text)
        if batch.state != BatchState.ACTIVE:
            lifecycle.move_batch(batch, BatchMove.RESUME, actor=actor)
            false_starts.forgive(batch)
            if batch.trial_is_over:
                lifecycle.end_trial(batch)


def cancel(batch: Batch, *, actor: Submitter | None) -> int:
    """Stop the batch for good, keeping its results. Returns how many jobs that cancelled."""
    with lifecycle.changing(batch):
        if batch.state == BatchState.CANCELLED:
            return 0
        before = batch.cancelled
        lifecycle.move_batch(batch, BatchMove.CANCEL, actor=actor)
        batch.reason = None  # It may have been waiting for its jobs.
        attempts.cancel_all(batch, timezone.now())
        lifecycle.end_trial(batch)
        lifecycle.move_all_jobs(batch, JobMove.CANCEL, batch.jobs.all(), **_CANCELLED)
        batch.cancelled += batch.total - batch.cursor
        batch.unprepared = 0
    return batch.cancelled - before


def cancel_jobs(batch: Batch, indexes: Collection[int], *, actor: Submitter) -> None:
    """Stop some jobs for good, and let the rest go on. Those that have ended are left alone."""
    _give_rows(batch, max(indexes) + 1)
    for chunk in chunked(indexes):
        with lifecycle.changing(batch):
            rows = batch.jobs.filter(index__in=chunk)
            attempts.cancel_all(batch, timezone.now(), list(rows.values_list("pk", flat=True)))
            batch.unprepared -= rows.filter(state=JobState.WAITING, needs_hook=True).count()
            if count := lifecycle.move_all_jobs(batch, JobMove.CANCEL, rows, **_CANCELLED):
                lifecycle.record(batch, because("jobs_cancelled", count=count), actor=actor)
                news.announce()


def _give_rows(batch: Batch, count: int) -> None:
    """Only a row can have a state of its own, and rows are made in order."""
    while batch.cursor < count and not batch.has_ended:
        with lifecycle.changing(batch):
            if count - batch.cursor > min(batch.rows_to_make, MAX_ROWS_AHEAD):
                text = _("The job is too far down the queue to cancel alone. Cancel the batch.")
                raise Conflict("wrong_state", text)
            if not batch.has_ended:
                jobs.add_window(batch)


def can_retry(batch: Batch) -> bool:
    return batch.state in (BatchState.ACTIVE, BatchState.PAUSED, BatchState.FINISHED)


def retry(batch: Batch, *, actor: Submitter, cause: str = "", **needs: Any) -> int:
    """Run the failed and held jobs again, or those of one cause, each with a full set of tries.

    Returns how many there were. A batch that paused itself goes on, and a trial stays one.
    ``needs`` are new values of the batch's columns, for every job that starts from now on.
    """
    with lifecycle.changing(batch):
        if not can_retry(batch):
            raise lifecycle.wrong_state(batch)
        using.require_present(batch)
        cause = "" if batch.is_pipeline else cause  # No stage can run without the others.
        rows = failures.having(batch, cause) if cause else batch.jobs.all()
        rows = rows.exclude(reason__code=UNFIT) if batch.follows else rows
        if batch.mixed and needs:
            needs = _change_cohorts(batch, rows, needs, actor)
        _change_needs(batch, needs, actor)
        batch.unprepared += rows.filter(state=JobState.FAILED, needs_hook=True).count()
        count = rechecking.begin(batch, rows, **_AFRESH)
        count += lifecycle.move_all_jobs(batch, JobMove.RETRY, rows, **_AFRESH)
        if count:
            lifecycle.record(batch, because("jobs_retried", count=count), actor=actor)
            false_starts.forgive(batch)
            if batch.state == BatchState.FINISHED:
                lifecycle.move_batch(batch, BatchMove.REOPEN, actor=actor)
            else:
                lifecycle.offer_work(batch)
        # It may have paused before any job had used up its tries.
        if batch.paused_itself and not batch.trial_is_over and (count or not cause):
            lifecycle.move_batch(batch, BatchMove.RESUME, actor=actor)
            false_starts.forgive(batch)
    return count


def _change_cohorts(
    batch: Batch, rows: QuerySet[Job], needs: dict[str, Any], actor: Submitter
) -> dict[str, Any]:
    """Only jobs like those of ``rows`` get the ``needs``. Returns what is left for the batch."""
    meant = cohorts.meant_by_retry(batch, rows)
    meant = [job for job in meant if not is_bystander(job)]
    own = {name: value for name, value in needs.items() if name in Cohort.NEEDS}
    for job, cohort in ((job, job.cohort) for job in meant if job.cohort):
        for name in (name for name in own if own[name] != getattr(cohort, name)):
            change = because(_CHANGES[name], **{name: own[name]})
            lifecycle.record(batch, because("like_job", job=job.name, cause=change), actor=actor)
        cohorts.change_needs(batch, cohort, own)
        lifecycle.offer_work(batch)
    is_for_batch = any(not job.cohort for job in meant)
    return {name: value for name, value in needs.items() if is_for_batch or name not in own}


def _change_needs(batch: Batch, needs: dict[str, Any], actor: Submitter) -> None:
    changes = {name: value for name, value in needs.items() if value != getattr(batch, name)}
    if "cpus" in changes and batch.running:  # They would be charged for CPUs that they never had.
        text = _("The CPUs cannot change while jobs run. Pause the batch, and let them end.")
        raise Conflict("jobs_running", text, field="cpus")
    limits.check_time(changes.get("time_limit_seconds", 0), SiteSettings.load().rules)
    if "resumable" in changes:
        limits.check_resumable(changes["resumable"], batch.quorum)
        _check_placeholders(batch, changes["resumable"])
    for name, value in changes.items():
        if name == "resumable" or value > getattr(batch, name) > 0:
            # An attempt that is stopped under the old terms is run again, and holds nothing.
            limit = "time_limit_seconds" if name == "resumable" else name
            batch.limits_raised[limit] = timezone.now().timestamp()
        setattr(batch, name, value)
        shown = ", ".join(value) if name == "resumable" else value
        lifecycle.record(batch, because(_CHANGES[name], **{name: shown}), actor=actor)
    if changes:
        lifecycle.offer_work(batch)


def _check_placeholders(batch: Batch, resumable: list[str]) -> None:
    if job := batch.jobs.filter(needs_hook=False).order_by("index").first():
        rules = Rules(batch.version.definition, batch.plan.recipe, final=True, resumable=resumable)
        rules.check_columns(job.params)


def extend(batch: Batch, by: timedelta, *, actor: Submitter) -> None:
    """Give the batch more time, which lets slower hosts in, and its running attempts too."""
    with lifecycle.changing(batch):
        if batch.state not in (BatchState.ACTIVE, BatchState.PAUSED):
            raise lifecycle.wrong_state(batch)
        now = timezone.now()
        batch.extended_to = max(batch.deadline or now, now) + by
        attempts.extend_all(batch, by, now)
        reason = because("deadline_by_hand", new_at=batch.extended_to.isoformat())
        lifecycle.record(batch, reason, actor=actor)
        lifecycle.offer_work(batch)


def prioritise(batch: Batch, priority: int) -> None:
    """Set the batch's place among its submitter's own: higher goes first."""
    with lifecycle.changing(batch):
        batch.priority = priority
        lifecycle.offer_work(batch)


def _siblings(batch: Batch) -> QuerySet[Batch]:
    return batch.submitter.batches.visible().exclude(state__in=ENDED).exclude(pk=batch.pk)


def has_rival(batch: Batch) -> bool:
    """Whether its submitter has another batch under way that it does not outrank already."""
    return _siblings(batch).filter(priority__gte=batch.priority).exists()


def put_first(batch: Batch) -> None:
    prioritise(batch, _siblings(batch).aggregate(top=Max("priority", default=-1))["top"] + 1)


def keep(batch: Batch, wanted: bool) -> None:
    """Exempt a batch from expiry, or let it expire again after a fresh warning."""
    with lifecycle.changing(batch):
        if batch.keep != wanted:
            batch.keep, batch.expiry_warned_at = wanted, None
