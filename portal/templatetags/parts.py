"""The parts that several pages are built from."""

from typing import Any

from django import forms, template
from django_bootstrap5.forms import render_field

from scheduler.batches.models import Batch, JobState
from scheduler.submitters.models import Ledger
from scheduler.submitters.quota import WARNING_PERCENT

register = template.Library()

BAR_ORDER = [JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED, JobState.RUNNING]
THINNEST = 0.8
"""Percent, so that one failure among a million jobs still shows."""


@register.inclusion_tag("parts/jobs_bar.html")
def jobs_bar(batch: Batch) -> dict[str, Any]:
    stretches, before = [], 0
    for state in BAR_ORDER:
        if count := batch.counts[state]:
            width = max(100 * count / batch.total, THINNEST)
            start = min(100 * before / batch.total, 100 - width)
            stretches.append((state, f"{start:.2f}%", f"{width:.2f}%"))
            before += count
    failures_on_top = sorted(stretches, key=lambda stretch: stretch[0] == JobState.FAILED)
    return {"batch": batch, "stretches": failures_on_top}


@register.inclusion_tag("parts/quota_bar.html")
def quota_bar(ledger: Ledger) -> dict[str, Any]:
    limit = ledger.submitter.quota_bytes
    nearly_full = ledger.used_bytes * 100 >= limit * WARNING_PERCENT
    return {"ledger": ledger, "limit": limit, "nearly_full": nearly_full}


@register.simple_tag
def field(bound: forms.BoundField) -> str:
    """A Bootstrap field that does not repeat its label as a placeholder."""
    return render_field(bound, placeholder="")
