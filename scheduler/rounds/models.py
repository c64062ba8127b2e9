from django.db import models
from django.utils import timezone

from scheduler.batches.models import Batch


class Round(models.Model):
    """Jobs that were added to an open batch together. Their indexes follow on from ``first``."""

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="rounds")
    number = models.PositiveIntegerField()
    first = models.PositiveIntegerField()
    jobs = models.PositiveIntegerField()
    sizes = models.JSONField(default=list, help_text="Of a map: the items in each job.")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "number"], name="round_numbered")]

    def __str__(self) -> str:
        return f"round {self.number} of {self.batch_id}"

    @property
    def indexes(self) -> range:
        return range(self.first, self.first + self.jobs)
