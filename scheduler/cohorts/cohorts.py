"""Giving jobs needs of their own. Callers hold the batch's lock, and save the batch."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Min, QuerySet

from scheduler.batches import limits
from scheduler.batches.models import Batch, Job, JobState
from scheduler.cohorts.models import Cohort
from scheduler.errors import Refusal, TooLarge
from scheduler.hosts import lacks
from scheduler.hosts.census import Census
from scheduler.phrases import gettext as _
from scheduler.phrases import ngettext
from scheduler.site.models import SiteSettings

MAX_UNDER_WAY = 500
"""The policy weighs each as it does a batch."""
_TO_RETRY = (JobState.FAILED, JobState.HELD)


def find(batch: Batch, given: Mapping[str, Any]) -> Cohort:
    """The cohort for jobs with the `CohortKeys` that are ``given``. It is made if need be."""
    if batch.quorum > 1:
        text = _("Jobs with a quorum have their batch's needs. Leave “needs” out.")
        raise Refusal("invalid", text, field="needs")
    limits.check_time(given.get("time_limit_seconds", 0), SiteSettings.load().rules)
    terms = _columns(Cohort(), Cohort.OWN) | _columns(batch, Cohort.NEEDS) | dict(given)
    cohort = batch.cohorts.get_or_create(**terms)[0]
    if batch.cohorts.exclude(pk=cohort.pk).under_way().count() >= MAX_UNDER_WAY:
        text = ngettext(
            "A batch can have jobs with %(most)d need under way. Wait for them to end.",
            "A batch can have jobs with %(most)d different needs under way. "
            "Round the needs up, or wait for some jobs to end.",
            MAX_UNDER_WAY,
        )
        raise TooLarge("too_many_needs", text, field="needs", most=MAX_UNDER_WAY)
    batch.mixed = True
    return cohort


def _columns(row: Batch | Cohort, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def change_needs(batch: Batch, old: Cohort, needs: Mapping[str, Any]) -> None:
    """For a cohort's jobs, except those that run or have ended for good."""
    new = find(batch, _columns(old, Cohort.OWN + Cohort.NEEDS) | dict(needs))
    old.jobs.filter(state__in=[JobState.WAITING, *_TO_RETRY]).update(cohort=new)


def meant_by_retry(batch: Batch, rows: QuerySet[Job]) -> list[Job]:
    """A job of each cohort that a retry of ``rows`` gives its new needs to.

    With none to run again, they are for the jobs that no host can run.
    """
    if retried := _first_of_each(batch, rows.filter(state__in=_TO_RETRY)):
        return retried
    census = Census()
    waiting = first_waiting(batch)
    return [job for job in waiting if census.kinds(job.needs) and lacks.of(job.needs, census)]


def hardest_waiting(batch: Batch) -> Job | None:
    """The first of the waiting jobs that the fewest hosts can run."""
    census = Census()
    return min(first_waiting(batch), key=lambda job: census.count(job.needs)[None], default=None)


def first_waiting(batch: Batch) -> list[Job]:
    """The next job of each cohort, and of those that have none."""
    return _first_of_each(batch, batch.jobs.filter(state=JobState.WAITING))


def _first_of_each(batch: Batch, rows: QuerySet[Job]) -> list[Job]:
    firsts = rows.values("cohort").annotate(first=Min("index")).values("first")
    return list(batch.jobs.filter(index__in=firsts).select_related("cohort").order_by("index"))
