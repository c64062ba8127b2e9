from django.db import models
from django.utils import timezone

from scheduler.batches.models import Batch
from scheduler.database.stored import Stored
from scheduler.hosts.models import Host
from scheduler.policy.round_times import RoundTime
from scheduler.policy.timing import PaceRecord


class Round(models.Model):
    """Jobs that were added to an open batch together. Their indexes follow on from ``first``."""

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="rounds")
    number = models.PositiveIntegerField()
    first = models.PositiveIntegerField()
    jobs = models.PositiveIntegerField()
    sizes = models.JSONField(default=list, help_text="Of a map: the items in each job.")
    after = models.PositiveBigIntegerField(default=0, help_text="Its batch's sequence by then.")
    digest = models.CharField(max_length=64, default="", help_text="Of what its jobs are given.")
    idempotency_key = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, help_text="Stored with its times, a little later.")
    stored_times = models.JSONField(default=dict)
    times = Stored(RoundTime, "stored_times")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "number"], name="round_numbered")]
        indexes = [
            models.Index(fields=["batch", "first"], name="round_by_job"),
            models.Index(fields=["batch", "idempotency_key"], name="round_by_key"),
            models.Index(
                fields=["batch", "number"], condition=models.Q(ended_at=None), name="round_to_time"
            ),
        ]

    def __str__(self) -> str:
        return f"round {self.number} of {self.batch_id}"

    @property
    def indexes(self) -> range:
        return range(self.first, self.first + self.jobs)

    @property
    def items(self) -> int:
        """A job that is not of a map counts as one."""
        return sum(self.sizes) or self.jobs


class Pace(models.Model):
    """What a batch in rounds has measured of a host. The batch's lock guards it."""

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="paces")
    host = models.ForeignKey(Host, models.CASCADE, related_name="+")
    per_item = models.FloatField(default=0, help_text="As in its record, to sort by.")
    queued = models.JSONField(default=list, help_text="Attempts that it was sent ahead of time.")
    stored_record = models.JSONField(default=dict)
    record = Stored(PaceRecord, "stored_record")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "host"], name="one_pace_a_host")]

    def __str__(self) -> str:
        return f"pace of {self.host_id} in {self.batch_id}"
