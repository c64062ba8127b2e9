"""The site for Prometheus. It is read from the database, so every process gives the same figures.

No query reads a job or an attempt.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime

from django.db.models import Count, Sum
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from batchyard.version import __version__
from scheduler.allowances.models import Usage
from scheduler.batches.models import UNDER_WAY
from scheduler.regulation.models import Regulation
from scheduler.site import overview, pulses
from scheduler.site.backups import making
from scheduler.site.models import Milestone
from scheduler.webhooks.models import Delivery


class SiteMetrics(Collector):
    def __init__(self, now: datetime) -> None:
        self._now = now

    def collect(self) -> Iterator[Metric]:
        yield _by("version", "info", "The version of the node that answered.", {__version__: 1})
        yield from _queue()
        yield from _work_done()
        yield from _hosts(self._now)
        yield from _disk()
        yield from _background(self._now)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"batchyard_{name}", text, value)


def _by(label: str, name: str, text: str, values: Mapping[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"batchyard_{name}", text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _queue() -> Iterator[Metric]:
    queue = overview.queue()
    batches = {state: queue[state] for state in UNDER_WAY}
    jobs = {state: queue[f"jobs_{state}"] for state in ("waiting", "running")}
    yield _by("state", "batches", "Batches that have not ended.", batches)
    yield _by("state", "jobs", "Jobs that run, or wait in an active batch.", jobs)
    yield _gauge("submitters_active", "Submitters with such a batch.", queue["submitters"])
    yield _gauge("cpus_taken", "CPUs that running jobs asked for.", queue["cpus_taken"])


def _work_done() -> Iterator[Metric]:
    counters = {
        "jobs_succeeded": ("succeeded", "Jobs that succeeded."),
        "attempts_failed": ("failed", "Attempts that failed."),
        "cpu_seconds": ("cpu_seconds", "Run time of ended attempts, times their CPUs."),
    }
    sums = Usage.objects.aggregate(*(Sum(column) for column, _ in counters.values()))
    for name, (column, text) in counters.items():
        yield CounterMetricFamily(f"batchyard_{name}", text, sums[f"{column}__sum"] or 0)


def _hosts(now: datetime) -> Iterator[Metric]:
    hosts = overview.hosts(now)
    yield _gauge("cpus_online", "CPUs of the hosts that are online.", hosts.pop("cpus_online"))
    yield _by("state", "hosts", "Hosts.", hosts)


def _disk() -> Iterator[Metric]:
    disk = overview.disk()
    yield _gauge("stored_bytes", "What counts against quotas.", disk.stored_bytes)
    yield _gauge("quota_bytes", "The sum of the submitters' quotas.", disk.promised_bytes)
    yield _gauge("disk_free_bytes", "Free on the node that answered.", disk.free_bytes)


def _background(now: datetime) -> Iterator[Metric]:
    alive = {part.name: part.health == pulses.Health.ALIVE for part in pulses.check(now)}
    yield _by("part", "part_up", "Whether beat, and the worker of each queue, are alive.", alive)
    last = {
        "regulator": Regulation.objects.values_list("at", flat=True).first(),
        "sweep": Milestone.last("sweep"),
        "backup": Milestone.last(making.MILESTONE),
    }
    times = {task: at.timestamp() if at else 0 for task, at in last.items()}
    yield _by("task", "last_run_timestamp_seconds", "When it last ran, or 0 if never.", times)
    deliveries = dict(Delivery.objects.values_list("state").annotate(Count("pk")))
    by_state = dict.fromkeys(Delivery.State.values, 0) | deliveries
    yield _by("state", "webhook_deliveries", "Recent messages to webhooks.", by_state)
