from dataclasses import dataclass, field

from django.db import models

from scheduler.batches.models import Batch
from scheduler.database.stored import Stored
from scheduler.policy.round_times import Spent


@dataclass(frozen=True, slots=True)
class Work:
    """What one host did. A job that is not of a map is one item."""

    host: int
    items: int = 0
    seconds: float = 0


@dataclass(frozen=True, slots=True)
class Totals:
    spent: Spent = field(default_factory=Spent)
    work: tuple[Work, ...] = ()


class Timesheet(models.Model):
    """The sum of a batch's timed rounds, so that no reader need go through them all."""

    batch = models.OneToOneField(Batch, models.CASCADE, related_name="+")
    rounds = models.PositiveIntegerField(default=0)
    until = models.DateTimeField(help_text="When the last of them ended.")
    stored_totals = models.JSONField(default=dict)
    totals = Stored(Totals, "stored_totals")

    def __str__(self) -> str:
        return f"timesheet of {self.batch_id}"
