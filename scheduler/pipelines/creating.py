"""Making a batch a pipeline."""

from scheduler.batches import jobs
from scheduler.batches.models import Batch
from scheduler.batches.recipes import STAGE, Entry
from scheduler.cohorts.models import Cohort
from scheduler.pipelines.graph import Graph, Stage
from scheduler.pipelines.models import Pipeline, Station


def cohort_for(batch: Batch, stage: Stage) -> Cohort:
    """Unsaved. Every stage has one to itself, so that dispatch can tell it from the others."""
    needs = {name: getattr(batch, name) for name in Cohort.NEEDS} | stage.needs
    return Cohort(batch=batch, kind=stage.name, requirement=stage.requirement, **needs)


def create(batch: Batch, graph: Graph) -> None:
    """Give a new batch with no jobs one for each stage. The caller starts it, and saves it."""
    batch.is_pipeline = batch.mixed = batch.grows = True
    batch.copies, batch.total = False, 0
    for stage in graph.stages:
        (cohort := cohort_for(batch, stage)).save()
        jobs.append(batch, [Entry(stage.name, {STAGE: stage.name})], cohort)
    pipeline = Pipeline.objects.create(batch=batch)
    Station.objects.bulk_create(
        Station(pipeline=pipeline, number=job.index, job=job) for job in batch.jobs.all()
    )
