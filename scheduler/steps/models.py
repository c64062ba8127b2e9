from typing import Any

from django.db import models
from django.db.models import Case, Exists, F, OuterRef, Q, Sum, When

from scheduler.batches.models import ENDED, Batch, BatchState, Job, JobState, Sharing
from scheduler.dispatch.models import Output
from scheduler.files.models import InputFile
from scheduler.steps.kinds import StepKind

UNFIT = "step_unfit"
"""The reason of a job that could not be made from its result. No retry can mend that."""


class StepQuerySet(models.QuerySet["Step"]):
    def waiting(self) -> "StepQuerySet":
        """Those that still wait for something from the earlier batch."""
        return self.filter(batch__awaits=True, batch__purge_at=None).exclude(batch__state__in=ENDED)

    def with_earlier(self) -> "StepQuerySet":
        """Each with both batches, and whether its owner ``may_read`` the earlier one.

        They may until that is purged, so that deleting it cannot overtake its last results.
        """
        shared = Sharing.objects.filter(
            batch=OuterRef("earlier"), group__user=OuterRef("batch__submitter")
        )
        readable = Q(parted=False) & (Q(earlier__submitter=F("batch__submitter")) | Exists(shared))
        steps = self.select_related("batch", "earlier")
        may_read = Case(When(readable, then=True), default=False)
        return steps.annotate(may_read=may_read)  # type: ignore[no-redef]

    def due(self) -> "StepQuerySet":
        """Those for which `feeding.advance` has something to do."""
        succeeded = Q(earlier__state=BatchState.FINISHED, earlier__succeeded=F("earlier__total"))
        succeeded &= Q(earlier__abandoned=False)
        has_more = Q(batch__follows=StepKind.FROM, earlier__sequence__gt=F("taken"))
        stuck = Case(
            When(may_read=False, then=True),
            When(succeeded, then=False),
            When(earlier__state__in=ENDED, then=True),
            default=False,
        )
        steps = self.waiting().with_earlier().alias(stuck=stuck)
        can_move = Q(lenient=True) | Q(may_read=True) & (succeeded | has_more)
        return steps.filter(can_move | ~Q(stuck=F("told")))


class Step(models.Model):
    """A batch's link to the one that it follows. `Batch.follows` says how."""

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="step")
    # Its number is kept when that batch has gone.
    earlier = models.ForeignKey(
        Batch, models.DO_NOTHING, null=True, db_constraint=False, related_name="later_steps"
    )
    params = models.JSONField(default=dict, help_text="As given. They override the earlier jobs'.")
    taken = models.PositiveBigIntegerField(default=0, help_text="The last sequence that it took.")
    lenient = models.BooleanField(default=False, help_text="It goes on with what has succeeded.")
    told = models.BooleanField(default=False, help_text="Its owner knows that it cannot go on.")
    parted = models.BooleanField(default=False, help_text="The earlier batch's rows may be gone.")

    objects = StepQuerySet.as_manager()
    may_read: bool

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(earlier__lt=F("batch")), name="chain_has_no_loop")
        ]

    def __str__(self) -> str:
        return f"{self.batch_id} follows {self.earlier_id}"

    def as_keys(self) -> dict[str, Any]:
        """For submitting it again. There is no waiting for a batch that has gone."""
        if self.batch.follows == StepKind.AFTER:
            return {} if self.parted else {StepKind.AFTER.value: self.earlier_id}
        return {self.batch.follows: self.earlier_id, "params": self.params}

    @property
    def source(self) -> Batch | None:
        """The earlier batch, if the step may still take anything from it."""
        return self.earlier if self.may_read else None

    @property
    def has_more(self) -> bool:
        """Whether jobs have ended there that it has yet to look at."""
        streams = self.batch.follows == StepKind.FROM
        return streams and self.source is not None and self.source.sequence > self.taken

    @property
    def is_released(self) -> bool:
        return self.lenient or (self.source is not None and self.source.has_succeeded)

    @property
    def has_any_result(self) -> bool:
        """Whether it would have a job if it went on now."""
        return bool(
            self.batch.follows == StepKind.AFTER
            or self.batch.total
            or (self.source and self.source.succeeded)
        )


class LoanQuerySet(models.QuerySet["Loan"]):
    def needed(self) -> "LoanQuerySet":
        """Those of jobs that may yet run, as a failed one may."""
        loans = self.filter(batch__purge_at=None).exclude(batch__state=BatchState.CANCELLED)
        return loans.exclude(job__state__in=[JobState.SUCCEEDED, JobState.CANCELLED])

    def cost_to(self, submitter_id: int) -> int:
        """What keeping the needed files of their own batches would add to a submitter's bytes."""
        theirs = InputFile.objects.filter(submitter=submitter_id, sha256=OuterRef("sha256"))
        new = self.needed().filter(~Exists(theirs), batch__submitter=submitter_id)
        contents = Output.objects.filter(pk__in=new.values("output")).values("sha256", "size")
        return contents.distinct().aggregate(total=Sum("size", default=0))["total"]


class Loan(models.Model):
    """An earlier batch's output, as an input of a step's job. Only the earlier batch is charged."""

    batch = models.ForeignKey(Batch, models.DO_NOTHING, db_index=False, related_name="loans")
    job = models.ForeignKey(Job, models.DO_NOTHING, related_name="loans")
    output = models.ForeignKey(Output, models.DO_NOTHING, related_name="loans")
    sha256 = models.CharField(max_length=64)

    objects = LoanQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["batch", "sha256"], name="loan_by_content")]

    def __str__(self) -> str:
        return f"{self.output_id} lent to {self.job_id}"
