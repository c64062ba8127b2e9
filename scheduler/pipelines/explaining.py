"""What a pipeline that is not running waits for."""

from django.utils import timezone

from scheduler.batches.models import Batch, JobState
from scheduler.pipelines.models import Phase
from scheduler.reasons import Reason, because


def is_between_runs(batch: Batch) -> bool:
    """Its stages then wait, even if all their jobs are running."""
    return batch.is_pipeline and not batch.pipeline.is_running


def obstacle(batch: Batch) -> Reason | None:
    """As the regulator last found it."""
    pipeline = batch.pipeline
    return pipeline.obstacle if pipeline.phase == Phase.PLACING else None


def delay(batch: Batch) -> Reason:
    pipeline = batch.pipeline
    if pipeline.phase != Phase.GATHERING:
        until = pipeline.rests_until
        if pipeline.phase == Phase.PLACING and until and until > timezone.now():
            return because("pipeline_rests", until_at=until.isoformat())
        return because("pipeline_placing")
    waiting = pipeline.stations.filter(job__state=JobState.WAITING).order_by("number")
    places = [f"{stage}: {host}" for stage, host in waiting.values_list("job__name", "host__name")]
    if not places:
        return because("stages_get_ready")
    return because("stages_await_slots", stages=", ".join(places))
