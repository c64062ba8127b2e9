"""The figures of a stage and of an edge, as they are shown."""

from dataclasses import dataclass

from scheduler.batches import causes
from scheduler.batches.models import Job, JobState


@dataclass
class StageFigures:
    """It has figures once its host has sent some. Those of waiting are fractions of its time."""

    name: str
    job: Job
    host: str | None
    items: int | None = None
    rate: float | None = None
    cores: float | None = None
    starved: float | None = None
    blocked: float | None = None

    @property
    def is_at_fault(self) -> bool:
        has_stopped = self.job.state in (JobState.FAILED, JobState.HELD)
        return has_stopped and not causes.is_bystander(self.job)


@dataclass
class EdgeFigures:
    source: StageFigures
    target: StageFigures
    source_pipe: str
    target_pipe: str
    rate: float | None = None
    bytes_per_second: int | None = None
