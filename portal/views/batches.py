"""One batch. The page refreshes itself by asking for itself again."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.forms.jobs import JobFilter
from portal.views.base import SignedIn, own_batch
from scheduler.batches import control, jobs, lifecycle, retention, why
from scheduler.batches.lifecycle import BatchMove
from scheduler.batches.models import ENDED, Batch, BatchState, JobState
from scheduler.batches.waiting import Explainer
from scheduler.regulation import forecasting
from scheduler.site.models import SiteSettings

JOBS_PER_PAGE = 25
PARAMS_PER_JOB = 4
LATEST = 50
"""How many of a batch's packages and events are shown."""


@require_safe
def detail(request: SignedIn, pk: int) -> HttpResponse:
    batch, site = own_batch(request, pk), SiteSettings.load()
    is_open = batch.state in (BatchState.ACTIVE, BatchState.PAUSED)
    waits = batch.state == BatchState.ACTIVE and batch.waiting > 0
    context = {
        "batch": batch,
        "why": why.explain(batch) if waits else None,
        "reason": None if waits else Explainer().reason(batch),
        "forecast": forecasting.of(batch),
        "can_go_first": is_open and _has_rival(batch),
        "can": {move.value: lifecycle.can(batch, move) for move in BatchMove},
        "can_retry": batch.failed and control.can_retry(batch),
        "retention_days": site.retention_days,
        "expires_at": retention.expires_at(batch, site),
        "packages": batch.packages.order_by("-number")[:LATEST],
        "events": batch.events.select_related("actor").order_by("-pk")[:LATEST],
        "jobs": _jobs(batch, **JobFilter(request.GET).wanted()),
    }
    return render(request, "batches/detail.html", context)


def _has_rival(batch: Batch) -> bool:
    """Whether its submitter has another open batch that it does not outrank already."""
    others = batch.submitter.batches.visible().exclude(state__in=ENDED).exclude(pk=batch.pk)
    return others.filter(priority__gte=batch.priority).exists()


def _jobs(batch: Batch, *, state: str = "", start: int = 0) -> dict[str, Any]:
    """A page that starts at an index, which costs the same however many jobs come before it."""
    found = jobs.page(batch, start=start, size=JOBS_PER_PAGE + 1, state=state)
    shown, beyond = found[:JOBS_PER_PAGE], found[JOBS_PER_PAGE:]
    return {
        "rows": [(job, list(job.params.items())[:PARAMS_PER_JOB]) for job in shown],
        "has_params": any(job.params for job in shown),
        "state": state,
        "tabs": [(s, batch.counts[s]) for s in JobState if batch.counts[s] or s == state],
        "start": start,
        "previous": start - JOBS_PER_PAGE if start > JOBS_PER_PAGE and not state else None,
        "next": beyond[0].index if beyond else None,
    }
