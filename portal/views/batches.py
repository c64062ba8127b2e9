"""One batch. The page refreshes itself by asking for itself again."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from portal.charts.batches import histogram, progress
from portal.forms.jobs import JobFilter
from portal.snippets.batches import BatchSnippets
from portal.views import pipelines, previews, rounds, steps
from portal.views.base import SignedIn, site_url
from portal.views.job_table import JobTable
from scheduler.batches import control, failures, lifecycle, retention, timeline, trials, why
from scheduler.batches.lifecycle import BatchMove
from scheduler.batches.models import Batch, BatchState
from scheduler.batches.waiting import Explainer
from scheduler.environments import records
from scheduler.regulation import forecasting
from scheduler.relays import reading
from scheduler.rounds import closing
from scheduler.site.models import SiteSettings

LATEST = 50
"""How many of a batch's packages, events and hosts in a relay are shown."""


@require_safe
def detail(request: SignedIn, pk: int) -> HttpResponse:
    site, user = SiteSettings.load(), request.user
    batch = get_object_or_404(reading.marked(Batch.objects.readable_by(user)), pk=pk)
    waits = batch.state == BatchState.ACTIVE and batch.waiting > 0
    is_owner = batch.submitter_id == user.pk
    jobs = JobTable(batch, **JobFilter(request.GET).wanted()) if batch.total else None
    pipeline = pipelines.section(batch) if batch.is_pipeline else None
    context = {
        "batch": batch,
        "is_owner": is_owner,
        "can": _controls(batch, is_owner) if is_owner or _manages(request, batch) else {},
        "why": why.explain(batch, reader=user) if waits else None,
        "reason": None if waits else Explainer(user).reason(batch),
        "steps": steps.section(batch, user),
        "is_well": batch.trial_is_over and not batch.to_retry,
        "forecast": forecasting.of(batch),
        "trial": trials.report(batch, user) if batch.on_trial else None,
        **_failures(batch),
        "environment": records.of(batch),
        "relays": reading.of_batch(batch, LATEST),
        "rounds": rounds.section(batch) if batch.in_rounds else None,
        "pipeline": pipeline,
        "charts": _charts(batch) if _has_charts(batch) else None,
        "jobs": jobs,
        "is_costly": (jobs and jobs.is_costly) or (pipeline and pipeline["is_costly"]),
        "retention_days": site.retention_days,
        "expires_at": retention.expires_at(batch, site),
        "packages": batch.packages.order_by("-number")[:LATEST],
        "events": batch.events.select_related("actor").order_by("-pk")[:LATEST],
        "sharings": batch.sharings.select_related("group").order_by("group__name"),
        "shared_params": list(batch.plan.recipe.params.items()),
        "latest": LATEST,
        "snippets": BatchSnippets(site_url(request), batch),
    }
    return render(request, "batches/detail.html", context)


def _manages(request: SignedIn, batch: Batch) -> bool:
    return Batch.objects.managed_by(request.user).filter(pk=batch.pk).exists()


def _controls(batch: Batch, is_owner: bool) -> dict[str, bool]:
    is_under_way = batch.state in (BatchState.ACTIVE, BatchState.PAUSED)
    may_go_first = is_owner and is_under_way and not batch.paused_itself
    return {move.value: lifecycle.can(batch, move) for move in BatchMove} | {
        "manage": True,
        "close": closing.can_close(batch),
        "resume": lifecycle.can(batch, BatchMove.RESUME) and not batch.only_held_left,
        "retry": batch.to_retry > 0 and control.can_retry(batch),
        "go_first": may_go_first and control.has_rival(batch),
    }


def _failures(batch: Batch) -> dict[str, Any]:
    groups = failures.groups(batch)
    logs = previews.last_words([group.sample.last_attempt for group in groups])
    return {
        "failures": list(zip(groups, logs, strict=True)),
        "other_failures": batch.to_retry - sum(group.count for group in groups),
    }


def _has_charts(batch: Batch) -> bool:
    return batch.succeeded + batch.failed > 1 and not (batch.on_trial or batch.is_pipeline)


def _charts(batch: Batch) -> dict[str, Any] | None:
    past = timeline.of(batch)
    if not past.ended:
        return None
    forecast = None if batch.is_open else forecasting.of(batch)  # Its total is not known yet.
    return {
        "timeline": past,
        "progress": progress(batch, past, forecast, timezone.now()),
        "run_times": histogram(past.run_seconds) if past.run_seconds else None,
    }
