"""Forecasts, and why a batch waits, as people read them."""

from datetime import datetime, timedelta
from typing import Any

from django import template
from django.utils import formats, timezone
from django.utils.html import format_html
from django.utils.translation import ngettext_lazy

from scheduler.batches.why import Why
from scheduler.regulation.forecasting import Finish

register = template.Library()

IN_LINE = {"hosts_busy", "others_ahead", "own_batch_ahead", "sharing", "preparing_jobs"}
"""Reasons that clear by themselves, and so call for no warning."""
UNITS = [
    (86400, ngettext_lazy("%d day", "%d days")),
    (3600, ngettext_lazy("%d hour", "%d hours")),
    (60, ngettext_lazy("%d minute", "%d minutes")),
    (1, ngettext_lazy("%d second", "%d seconds")),
]
HOSTS = {
    "fit": ngettext_lazy("%d can run these jobs", "%d can run these jobs"),
    "reach": ngettext_lazy("%d is beyond the batch's reach", "%d are beyond the batch's reach"),
    "owner": ngettext_lazy(
        "%d is kept for other apps or submitters", "%d are kept for other apps or submitters"
    ),
    "scripts": ngettext_lazy("%d runs apps only", "%d run apps only"),
    "platform": ngettext_lazy("%d has another platform", "%d have other platforms"),
    "cpus": ngettext_lazy("%d has too few CPUs", "%d have too few CPUs"),
    "memory": ngettext_lazy("%d has too little memory", "%d have too little memory"),
}


def _roughly(moment: datetime) -> str:
    seconds = max((moment - timezone.now()).total_seconds(), 1)
    length, text = next((unit for unit in UNITS if seconds >= 2 * unit[0]), UNITS[-1])
    return text % round(seconds / length)


@register.filter(expects_localtime=True)
def time_left(moment: datetime) -> str:
    """No more exact than a forecast deserves, with the date and time on hover."""
    exact = f"{formats.date_format(moment, 'DATETIME_FORMAT')} {moment.tzname()}"
    html = '<time datetime="{}" title="{}">{}</time>'
    return format_html(html, moment.isoformat(), exact, _roughly(moment))


@register.filter
def has_range(forecast: Finish) -> bool:
    return _roughly(forecast.soonest) != _roughly(forecast.latest)


@register.inclusion_tag("parts/why.html")
def why_waiting(why: Why) -> dict[str, Any]:
    is_later = why.starts_at and why.starts_at > timezone.now() + timedelta(seconds=1)
    return {
        "why": why,
        "is_blocked": why.reason and why.reason["code"] not in IN_LINE,
        "hosts": [HOSTS[need] % count for need, count in why.hosts.items() if count],
        "starts_at": why.starts_at if is_later else None,
    }
