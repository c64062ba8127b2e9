"""The rounds of an open batch, on its page."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from portal import round_charts
from portal.batch_snippets import BatchSnippets
from portal.views.base import SignedIn, managed_batch, refusal_as_message, site_url
from scheduler.batches.models import Batch
from scheduler.rounds import closing
from scheduler.timing.report import Report

LISTED = 8


def section(batch: Batch) -> dict[str, Any]:
    report = Report(batch, timezone.now())
    return {
        "report": report,
        "listed": report.latest[: -LISTED - 1 : -1],
        "parts": round_charts.parts(report.spent),
        "chart": round_charts.bars(report.latest) if report.rounds_ended > 1 else None,
    }


def close(request: SignedIn, pk: int) -> HttpResponse:
    batch = managed_batch(request, pk)
    if request.method == "POST":
        with refusal_as_message(request):
            closing.close(batch, actor=request.user)
    elif batch.is_open:
        context = {"batch": batch, "lines": BatchSnippets(site_url(request), batch)}
        return render(request, "batches/close.html", context)
    return redirect(batch)
