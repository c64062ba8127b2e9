"""What must be true of a pipeline, for `site.invariants`."""

from collections.abc import Iterator

from django.db.models import Count

from scheduler.batches.models import Batch, JobState
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.pipelines.models import Phase


def violations(batch: Batch) -> Iterator[str]:
    if not batch.is_pipeline:
        return
    pipeline = batch.pipeline
    graph, stations = pipeline.graph, pipeline.stations.select_related("job").order_by("number")
    if [(s.number, s.job.index, s.job.name) for s in stations] != [
        (number, number, stage.name) for number, stage in enumerate(graph.stages)
    ]:
        yield "Its stages are not its first jobs."
        return
    parts = batch.jobs.filter(index__gte=len(graph.stages))
    if count := parts.exclude(state=JobState.SUCCEEDED).count():
        yield f"{count} parts have not succeeded."
    saves = [int(name.rpartition("-")[2]) for name in parts.values_list("name", flat=True)]
    if max(saves, default=0) > pipeline.saved:
        yield "It has parts from a save that is not committed."
    running = Attempt.objects.filter(job__batch=batch, state=AttemptState.RUNNING)
    if count := running.values("job").annotate(live=Count("pk")).filter(live__gt=1).count():
        yield f"{count} stages run twice at once."
    succeeded = {s.number for s in stations if s.job.state == JobState.SUCCEEDED}
    if any(edge.source in succeeded and edge.target not in succeeded for edge in graph.edges):
        yield "A stage has succeeded before one that it feeds."
    if pipeline.saving and pipeline.phase != Phase.FLOWING:
        yield "A save is under way outside a run."
    if not pipeline.saving and any(station.delivery for station in stations):
        yield "Stages have delivered for a save that is not under way."
