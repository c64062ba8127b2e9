"""What every status of a stage reads. Each query is compiled once: see `database.prepared`."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, QuerySet

from scheduler.database.prepared import Among, prepared
from scheduler.dispatch.models import Attempt
from scheduler.pipelines.models import Phase, Station


@prepared
def station_of(job: int) -> QuerySet[Station]:
    return Station.objects.filter(job=job).select_related("pipeline")


@prepared
def stations_of(batch: int) -> QuerySet[Station]:
    """They share one instance of their pipeline."""
    stations = Station.objects.filter(pipeline=batch).order_by("number")
    return stations.select_related("pipeline", "job__cohort")


@prepared
def neighbours(batch: int, numbers: Collection[int]) -> QuerySet[Station]:
    stations = Station.objects.filter(Among("number", numbers), pipeline=batch)
    of_peer = (f"host__{name}" for name in ("pool", "owner", "attributes", "stored_listener"))
    return stations.select_related("host", "job").only("number", "job__state", *of_peer)


def is_released(attempt: Attempt) -> bool:
    return Station.objects.filter(job=attempt.job_id, attempt=attempt, released=True).exists()


@prepared
def called_to(batch: int) -> QuerySet[Station, tuple[int | None, int | None]]:
    """The cohorts of the stages that are placed, and their hosts.

    A stage gets one attempt there. If that ends, it is placed again before it gets another.
    """
    since = OuterRef("pipeline__placed_at")
    ended = Attempt.objects.filter(job=OuterRef("job"), ended_at__gt=since)
    placed = Station.objects.filter(pipeline=batch, pipeline__phase=Phase.GATHERING)
    return placed.exclude(Exists(ended)).values_list("job__cohort", "host")
