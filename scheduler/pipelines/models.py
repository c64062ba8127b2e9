"""Where a pipeline stands. Its batch's lock guards these rows, all but a station's readings."""

from functools import cached_property

import msgspec
from django.db import models
from django.utils import timezone

from batchyard.stages import Mark
from scheduler.batches.models import Batch, Job
from scheduler.database.stored import Stored
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host
from scheduler.pipelines.graph import Graph, Stage
from scheduler.pipelines.meters import Costs, Readings
from scheduler.policy.placement.model import Term


class Phase(models.TextChoices):
    PLACING = "placing"  # It waits for the regulator to choose hosts.
    GATHERING = "gathering"  # It waits for its stages to get their slots and their files.
    FLOWING = "flowing"
    ENDING = "ending"  # Every stage is done, and they report, the last first.


class Prediction(msgspec.Struct, frozen=True):
    """The model's, for the hosts that the stages are on. ``rate`` is in items of the sources."""

    rate: float | None = None
    bottleneck: Term | None = None
    first_rate: float | None = None  # When they were placed there.
    at: float = 0


class Break(msgspec.Struct, array_like=True):
    """An edge between two hosts was cut off, and ended a run."""

    sender: int
    receiver: int
    at: float


class Pipeline(models.Model):
    """Its first jobs are its stages. Those that follow are parts, which saves have made."""

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="pipeline")
    phase = models.CharField(max_length=10, choices=Phase, default=Phase.PLACING)
    since = models.DateTimeField(default=timezone.now, help_text="When a run last began or ended.")
    placed_at = models.DateTimeField(null=True, blank=True)
    run = models.PositiveIntegerField(default=0, help_text="The last to have started.")
    moves = models.PositiveIntegerField(default=0, help_text="To better hosts, by choice.")
    closing = models.BooleanField(default=False, help_text="Its sources are to end.")

    saved = models.PositiveIntegerField(default=0, help_text="The last save that is committed.")
    saved_at = models.DateTimeField(null=True, blank=True)
    saving = models.BooleanField(default=False, help_text="The next save is under way.")
    holding = models.BooleanField(default=False, help_text="After that save the run ends.")

    obstacle = models.JSONField(null=True, blank=True, help_text="Why it cannot be placed.")
    disbanded = models.PositiveSmallIntegerField(
        default=0, help_text="Times in a row that it gave back its slots."
    )
    rests_until = models.DateTimeField(null=True, blank=True, help_text="From being planned.")
    stored_breaks = models.JSONField(default=list, blank=True)
    breaks = Stored(list[Break], "stored_breaks")
    stored_costs = models.JSONField(default=dict, blank=True)
    costs = Stored(Costs, "stored_costs")
    stored_prediction = models.JSONField(default=dict, blank=True)
    prediction = Stored(Prediction, "stored_prediction")

    def __str__(self) -> str:
        return f"pipeline {self.batch_id}"

    @cached_property
    def graph(self) -> Graph:
        graph = self.batch.plan.recipe.graph
        assert graph
        return graph

    @property
    def is_running(self) -> bool:
        return self.phase in (Phase.FLOWING, Phase.ENDING)

    @property
    def last_cut(self) -> int:
        """The save that is under way, or else the last."""
        return self.saved + self.saving


class Delivered(msgspec.Struct):
    """A `stages.Passed` that has been taken: its marks, and its files' rows among the outputs."""

    marks: list[Mark]
    outputs: list[int]
    crashed: bool = False


class Station(models.Model):
    """One stage of a pipeline: its job, its host, and what it has said in this run."""

    pipeline = models.ForeignKey(Pipeline, models.CASCADE, db_index=False, related_name="stations")
    number = models.PositiveSmallIntegerField()
    job = models.OneToOneField(Job, models.DO_NOTHING, related_name="station")
    host = models.ForeignKey(
        Host, models.SET_NULL, null=True, related_name="+", help_text="Where it was last placed."
    )
    attempt = models.ForeignKey(
        Attempt, models.DO_NOTHING, null=True, related_name="+", help_text="The last to be seen."
    )
    present = models.BooleanField(default=False, help_text="That attempt was running then.")
    has_run = models.BooleanField(default=False, help_text="That attempt has been in a run.")
    has_saved = models.BooleanField(default=False, help_text="That attempt has been in a save.")

    ready = models.BooleanField(default=False, help_text="It has been heard since the last run.")
    done = models.BooleanField(default=False)
    released = models.BooleanField(default=False)
    stored_delivery = models.JSONField(null=True, blank=True, help_text="For the save under way.")
    delivery: Stored[Delivered | None] = Stored(Delivered | None, "stored_delivery")  # type: ignore[arg-type]
    stored_marks = models.JSONField(default=list, blank=True, help_text="At the last save.")
    marks = Stored(list[Mark], "stored_marks")
    stored_readings = models.JSONField(default=dict, blank=True)
    readings = Stored(Readings, "stored_readings")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pipeline", "number"], name="station_numbered")
        ]

    def __str__(self) -> str:
        return f"stage {self.number} of {self.pipeline_id}"

    @property
    def stage(self) -> Stage:
        return self.pipeline.graph.stages[self.number]
