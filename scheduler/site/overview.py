"""The whole site in a few figures, which read no job's row but a cohort's running ones."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import Count, F, Q, Sum

from scheduler.allowances.metering import hour_of
from scheduler.allowances.models import Usage
from scheduler.batches.models import (
    ENDED,
    JOBS_WAITING,
    UNDER_WAY,
    Batch,
    BatchState,
    Job,
    JobState,
)
from scheduler.hosts.models import Host, Standing, in_touch
from scheduler.submitters.models import Ledger

HOUR = timedelta(hours=1)


def queue() -> dict[str, int]:
    """Batches by state, and the jobs of those that have not ended."""
    active = Q(state=BatchState.ACTIVE)
    figures = (
        Batch.objects.visible()
        .exclude(state__in=ENDED)
        .aggregate(
            jobs_running=Sum("running", default=0),
            jobs_waiting=Sum(JOBS_WAITING, filter=active, default=0),
            cpus_taken=Sum(F("running") * F("cpus"), default=0),
            submitters=Count("submitter", distinct=True),
            any_mixed=Count("pk", filter=Q(mixed=True)),
            **{s: Count("pk", filter=Q(state=s)) for s in UNDER_WAY},
        )
    )
    if figures.pop("any_mixed"):
        figures["cpus_taken"] += _cpus_beyond_their_batches()
    return figures


def _cpus_beyond_their_batches() -> int:
    mixed = Batch.objects.visible().exclude(state__in=ENDED).filter(mixed=True)
    running = Job.objects.filter(batch__in=mixed, state=JobState.RUNNING)
    return running.aggregate(cpus=Sum(F("cohort__cpus") - F("batch__cpus"), default=0))["cpus"]


def host_states(now: datetime) -> dict[str, Q]:
    """Each host is in exactly one."""
    serving, heard = Q(standing=Standing.SERVING), in_touch(now)
    enrolled, banned = Q(revoked_at=None), Q(standing=Standing.BANNED)
    return {
        "online": enrolled & serving & heard,
        "offline": enrolled & serving & ~heard,
        "drained": enrolled & Q(standing=Standing.DRAINED),
        "banned": banned,
        "revoked": ~enrolled & ~banned,
    }


def hosts(now: datetime) -> dict[str, int]:
    states = host_states(now)
    return Host.objects.aggregate(
        cpus_online=Sum("cpus", filter=states["online"], default=0),
        **{name: Count("pk", filter=state) for name, state in states.items()},
    )


@dataclass
class Hour:
    start: datetime
    succeeded: int = 0
    failed: int = 0
    cpu_hours: float = 0


def throughput(now: datetime, hours: int = 24) -> list[Hour]:
    """Oldest first. The last hour is not over."""
    first = hour_of(now).astimezone(UTC) - (hours - 1) * HOUR
    found = [Hour(first + number * HOUR) for number in range(hours)]
    rows = Usage.objects.filter(hour__range=(first, now)).values_list("hour")
    for start, succeeded, failed, seconds in rows.annotate(
        Sum("succeeded"), Sum("failed"), Sum("cpu_seconds")
    ):
        found[(start - first) // HOUR] = Hour(start, succeeded, failed, seconds / 3600)
    return found


def total(hours: list[Hour]) -> Hour:
    return Hour(
        hours[0].start,
        sum(hour.succeeded for hour in hours),
        sum(hour.failed for hour in hours),
        sum(hour.cpu_hours for hour in hours),
    )


@dataclass
class Disk:
    total_bytes: int
    free_bytes: int
    stored_bytes: int
    promised_bytes: int
    fullest: list[Ledger]

    @property
    def used_bytes(self) -> int:
        return self.total_bytes - self.free_bytes

    @property
    def is_low(self) -> bool:
        return self.free_bytes < max(self.total_bytes / 20, 2 * settings.MIN_FREE_DISK_BYTES)


def disk() -> Disk:
    volume = shutil.disk_usage(settings.INCOMING_DIR)
    # As a float, since quotas can add up to more than SQLite's integers hold.
    quota = F("submitter__quota_bytes") * 1.0
    submits = Q(submitter__is_active=True, submitter__approved=True)
    sums = Ledger.objects.aggregate(
        stored=Sum("stored_bytes", default=0), promised=Sum(quota, filter=submits, default=0.0)
    )
    holders = Ledger.objects.filter(stored_bytes__gt=0).select_related("submitter")
    fullest = list(holders.order_by("-stored_bytes")[:3])
    return Disk(volume.total, volume.free, sums["stored"], int(sums["promised"]), fullest)
