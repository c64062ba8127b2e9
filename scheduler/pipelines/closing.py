"""Ending a pipeline whose sources would go on."""

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch
from scheduler.pipelines.models import Pipeline
from scheduler.reasons import because
from scheduler.submitters.models import Submitter


def close(batch: Batch, *, actor: Submitter) -> None:
    """The sources of a locked batch give no more items. Those that they gave go on to the end."""
    not_yet = Pipeline.objects.filter(batch=batch, closing=False)
    if not batch.has_ended and not_yet.update(closing=True):
        lifecycle.record(batch, because("pipeline_closed"), actor=actor)
