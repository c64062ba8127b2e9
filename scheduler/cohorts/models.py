from dataclasses import replace

from django.db import models
from django.db.models import Count, Q

from scheduler.batches.models import MAX_FAILURES, Batch, JobState
from scheduler.database.stored import Stored
from scheduler.policy import requirements
from scheduler.policy.learning import JobRecord
from scheduler.policy.matching import Needs
from scheduler.policy.rules import Rules


class CohortQuerySet(models.QuerySet["Cohort"]):
    def under_way(self) -> "CohortQuerySet":
        """Those with jobs that wait or run, and how many do. The ``ready`` await no hook."""
        unfinished = self.filter(jobs__state__in=[JobState.WAITING, JobState.RUNNING])
        return unfinished.annotate(  # type: ignore[no-redef]
            waiting=Count("jobs", filter=Q(jobs__state=JobState.WAITING)),
            ready=Count("jobs", filter=Q(jobs__state=JobState.WAITING, jobs__needs_hook=False)),
            running=Count("jobs", filter=Q(jobs__state=JobState.RUNNING)),
        )


class Cohort(models.Model):
    """Like jobs of one batch. What it shares a name with in `Batch`, it replaces for them.

    Its needs never change: jobs that are given others move to another cohort.
    """

    NEEDS = ("cpus", "memory_bytes", "disk_bytes", "gpus", "runtime_seconds", "time_limit_seconds")
    """Those that a batch has too."""
    OWN = ("kind", "hold", "tries", "requirement")

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="cohorts")
    kind = models.CharField(max_length=200, blank=True, help_text="Its submitter's name for it.")
    hold = models.BooleanField(default=True, help_text="Else a job that passes a limit fails.")
    tries = models.PositiveSmallIntegerField(
        default=MAX_FAILURES, help_text="So many failures end a job."
    )
    requirement = models.TextField(blank=True, help_text="It holds beside the batch's.")
    cpus = models.PositiveIntegerField(default=1)
    memory_bytes = models.PositiveBigIntegerField(default=0)
    disk_bytes = models.PositiveBigIntegerField(default=0)
    gpus = models.PositiveSmallIntegerField(default=0)
    runtime_seconds = models.PositiveIntegerField(null=True, blank=True)
    time_limit_seconds = models.PositiveIntegerField(default=0)
    stored_record = models.JSONField(default=dict, blank=True)
    record = Stored(JobRecord, "stored_record")

    objects = CohortQuerySet.as_manager()
    waiting: int
    ready: int
    running: int

    def __str__(self) -> str:
        return self.kind

    @property
    def lane(self) -> int:
        """What the policy knows it by. No batch has such an id."""
        return -self.pk

    @property
    def expected_seconds(self) -> float | None:
        return self.runtime_seconds

    def needs_in(self, batch: Batch) -> Needs:
        return replace(
            batch.needs,
            cpus=self.cpus,
            memory_bytes=self.memory_bytes,
            disk_bytes=self.disk_bytes,
            gpus=self.gpus,
            requirement=self._requirement_in(batch),
        )

    def _requirement_in(self, batch: Batch) -> str:
        own = self.requirement
        return requirements.joined(batch.requirement, own) if own else batch.requirement

    def time_limit(self, rules: Rules) -> float:
        return rules.time_limit(self.time_limit_seconds)
