from scheduler.batches.models.batches import (
    ENDED,
    JOBS_WAITING,
    PACKAGE_DUE,
    UNDER_WAY,
    Batch,
    BatchQuerySet,
    BatchState,
    JobState,
    Sharing,
)
from scheduler.batches.models.events import BatchEvent
from scheduler.batches.models.jobs import MAX_FAILURES, Checkpoint, Job
from scheduler.batches.models.plans import BatchFile, Plan, RecipePage

__all__ = [
    "ENDED",
    "JOBS_WAITING",
    "MAX_FAILURES",
    "PACKAGE_DUE",
    "UNDER_WAY",
    "Batch",
    "BatchEvent",
    "BatchFile",
    "BatchQuerySet",
    "BatchState",
    "Checkpoint",
    "Job",
    "JobState",
    "Plan",
    "RecipePage",
    "Sharing",
]
