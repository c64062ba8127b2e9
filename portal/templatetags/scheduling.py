"""Forecasts, and why a batch waits, as people read them."""

from datetime import datetime, timedelta
from typing import Any

from django import template
from django.utils import timezone
from django.utils.translation import npgettext_lazy

from portal.templatetags.wording import time_tag
from scheduler.batches.why import Why
from scheduler.hosts import hindrances
from scheduler.hosts.models import Host
from scheduler.policy.facts import Drain, Outlook
from scheduler.regulation.forecasting import Finish

register = template.Library()
register.filter("hindrance", hindrances.of)

IN_LINE = {
    "hosts_busy",
    "others_ahead",
    "own_batch_ahead",
    "sharing",
    "preparing_jobs",
    "owners_batch_ahead",
    "trial_running",
    "making_room",
    "soonest_host",
    "pipeline_placing",
    "stages_await_slots",
}
"""Reasons that clear by themselves, and so call for no warning."""
UNITS = [
    (86400, npgettext_lazy("in about …", "%(count)d day", "%(count)d days", "count")),
    (3600, npgettext_lazy("in about …", "%(count)d hour", "%(count)d hours", "count")),
    (60, npgettext_lazy("in about …", "%(count)d minute", "%(count)d minutes", "count")),
    (1, npgettext_lazy("in about …", "%(count)d second", "%(count)d seconds", "count")),
]
HOSTS = {
    "fit": npgettext_lazy(
        "hosts", "%(count)d can run these jobs", "%(count)d can run these jobs", "count"
    ),
    "reach": npgettext_lazy(
        "hosts",
        "%(count)d is beyond the batch's reach",
        "%(count)d are beyond the batch's reach",
        "count",
    ),
    "owner": npgettext_lazy(
        "hosts",
        "%(count)d is kept for other apps or submitters",
        "%(count)d are kept for other apps or submitters",
        "count",
    ),
    "scripts": npgettext_lazy(
        "hosts", "%(count)d runs apps only", "%(count)d run apps only", "count"
    ),
    "platform": npgettext_lazy(
        "hosts", "%(count)d has another platform", "%(count)d have other platforms", "count"
    ),
    "cpus": npgettext_lazy(
        "hosts", "%(count)d has too few CPUs", "%(count)d have too few CPUs", "count"
    ),
    "memory": npgettext_lazy(
        "hosts", "%(count)d has too little memory", "%(count)d have too little memory", "count"
    ),
    "disk": npgettext_lazy(
        "hosts", "%(count)d has too little disk", "%(count)d have too little disk", "count"
    ),
    "gpus": npgettext_lazy(
        "hosts", "%(count)d has too few GPUs", "%(count)d have too few GPUs", "count"
    ),
    "runner": npgettext_lazy(
        "hosts", "%(count)d cannot run the image", "%(count)d cannot run the image", "count"
    ),
    "network": npgettext_lazy(
        "hosts", "%(count)d gives jobs no network", "%(count)d give jobs no network", "count"
    ),
    "keeping": npgettext_lazy(
        "hosts",
        "%(count)d cannot provide the dataset or the environment",
        "%(count)d cannot provide the dataset or the environment",
        "count",
    ),
    "cache": npgettext_lazy(
        "hosts",
        "%(count)d has no room for the datasets",
        "%(count)d have no room for the datasets",
        "count",
    ),
    "requirement": npgettext_lazy(
        "hosts", "%(count)d fails the requirement", "%(count)d fail the requirement", "count"
    ),
}


def _roughly(moment: datetime) -> str:
    seconds = max((moment - timezone.now()).total_seconds(), 1)
    length, text = next((unit for unit in UNITS if seconds >= 2 * unit[0]), UNITS[-1])
    return text % {"count": round(seconds / length)}


@register.filter(expects_localtime=True)
def time_left(moment: datetime) -> str:
    """No more exact than a forecast deserves, with the date and time on hover."""
    return time_tag(moment, _roughly(moment))


@register.filter
def has_range(forecast: Finish) -> bool:
    return _roughly(forecast.soonest) != _roughly(forecast.latest)


@register.filter
def drain_in(host: Host, outlook: Outlook) -> Drain | None:
    return outlook.drain_of(host.pk, timezone.now().timestamp())


@register.inclusion_tag("parts/why.html")
def why_waiting(why: Why) -> dict[str, Any]:
    is_later = why.starts_at and why.starts_at > timezone.now() + timedelta(seconds=1)
    return {
        "why": why,
        "is_blocked": why.reason and why.reason["code"] not in IN_LINE,
        "hosts": [HOSTS[need] % {"count": count} for need, count in why.hosts.items() if count],
        "starts_at": why.starts_at if is_later else None,
    }
