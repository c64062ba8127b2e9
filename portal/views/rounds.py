"""The rounds of an open batch, on its page."""

from typing import Any

from django.utils import timezone

from portal.charts.rounds import bars, parts
from scheduler.batches.models import Batch
from scheduler.timing.report import Report

LISTED = 8


def section(batch: Batch) -> dict[str, Any]:
    report = Report(batch, timezone.now())
    return {
        "report": report,
        "listed": report.latest[: -LISTED - 1 : -1],
        "parts": parts(report.spent),
        "chart": bars(report.latest) if report.rounds_ended > 1 else None,
    }
