"""Which host each waiting stage may go to, for dispatch."""

from django.db.models import Exists, OuterRef

from scheduler.batches.models import Batch
from scheduler.dispatch.models import Attempt
from scheduler.pipelines.models import Phase, Station


def hosts_by_cohort(batch: Batch) -> dict[int | None, int | None]:
    """A stage gets one attempt where it is placed. If that ends, it is placed again first."""
    since = OuterRef("pipeline__placed_at")
    ended = Attempt.objects.filter(job=OuterRef("job"), ended_at__gt=since)
    placed = Station.objects.filter(pipeline=batch.pk, pipeline__phase=Phase.GATHERING)
    return dict(placed.exclude(Exists(ended)).values_list("job__cohort", "host"))
