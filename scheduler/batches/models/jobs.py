from typing import TYPE_CHECKING

import msgspec
from django.db import models
from django.db.models import Q

from scheduler.batches.models.batches import Batch, JobState
from scheduler.files.refs import FileRef
from scheduler.policy.matching import Needs

if TYPE_CHECKING:
    from scheduler.cohorts.models import Cohort
    from scheduler.dispatch.models import Attempt


MAX_FAILURES = 3
"""So many failed attempts end a job, unless its cohort has fewer ``tries``."""


class Checkpoint(msgspec.Struct):
    """What a resumable job last saved. Each file has a `CheckpointFile` with its content."""

    files: list[FileRef]
    saved_by: int  # An attempt.
    newest_attempt: int  # The job's, at that time. Only later ones have started from this.
    foreign: bool  # It comes from a host of that pool.


class Job(models.Model):
    """``params`` and ``files`` are the job's own; the recipe has those that all jobs share."""

    batch = models.ForeignKey(Batch, models.DO_NOTHING, db_index=False, related_name="jobs")
    index = models.PositiveIntegerField()
    name = models.CharField(max_length=255)
    params = models.JSONField(default=dict)
    files = models.JSONField(default=list)
    cohort = models.ForeignKey(
        "scheduler.Cohort", models.DO_NOTHING, null=True, db_index=False, related_name="jobs"
    )
    state = models.CharField(max_length=10, choices=JobState, default=JobState.WAITING)
    reason = models.JSONField(null=True, blank=True)
    cause = models.CharField(max_length=16, blank=True, help_text="Shared by like failures.")
    needs_hook = models.BooleanField(default=False, help_text="With a checkpoint, it is split.")
    stored_checkpoint = models.JSONField(null=True, blank=True)
    failures = models.PositiveSmallIntegerField(default=0)
    losses = models.PositiveSmallIntegerField(default=0)
    rejections = models.PositiveSmallIntegerField(default=0, help_text="Its invalid results.")
    lacking = models.PositiveSmallIntegerField(default=0, help_text="Attempts that a quorum needs.")
    accepted = models.OneToOneField(
        "scheduler.Attempt", models.DO_NOTHING, null=True, related_name="+"
    )
    sequence = models.PositiveBigIntegerField(
        null=True, help_text="Its place in the order in which the batch's jobs ended."
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "index"], name="job_indexed")]
        indexes = [
            models.Index(fields=["batch", "state", "index"], name="job_by_state"),
            models.Index(fields=["batch", "sequence"], name="job_by_sequence"),
            models.Index(fields=["batch", "name"], name="job_by_name"),
            models.Index(
                # With the state, SQLite need not read the rows. PostgreSQL wants it last.
                fields=["batch", "cause", "index", "state"],
                condition=Q(state=JobState.FAILED),
                name="job_by_cause",
            ),
            models.Index(
                fields=["cohort", "state", "index"],
                condition=Q(cohort__isnull=False),
                name="job_by_cohort",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def terms(self) -> "Cohort | Batch":
        """What has its CPUs, memory, disk, GPUs and times, and the record of jobs like it."""
        return self.cohort if self.cohort_id and self.cohort else self.batch

    @property
    def needs(self) -> Needs:
        return self.cohort.needs_in(self.batch) if self.cohort else self.batch.needs

    @property
    def lane(self) -> int:
        """The id of the policy's entry for it: see `Cohort.lane`."""
        return -self.cohort_id if self.cohort_id else self.batch_id

    @property
    def may_be_held(self) -> bool:
        """Else its submitter's script deals with failures, and nothing waits for a person."""
        return not self.cohort or self.cohort.hold

    @property
    def checkpoint(self) -> Checkpoint | None:
        stored = self.stored_checkpoint
        return msgspec.convert(stored, Checkpoint) if stored else None

    @property
    def tries(self) -> "list[Attempt]":
        """Its attempts, oldest first, less those that a host handed back unstarted."""
        if (attempts := getattr(self, "fetched_attempts", None)) is None:
            attempts = self.attempts.select_related("host").order_by("pk") if self.pk else []
        return [attempt for attempt in attempts if attempt.state != "returned"]

    @property
    def last_attempt(self) -> "Attempt | None":
        """The accepted attempt, else the latest."""
        return max(self.tries, key=lambda a: (a.pk == self.accepted_id, a.pk), default=None)

    @property
    def error_line(self) -> str:
        """What its last attempt's stderr says, if that attempt is why it failed."""
        attempt = self.last_attempt
        return attempt.error_line if attempt and attempt.reason == self.reason else ""
