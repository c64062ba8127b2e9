"""What the regulator writes. It takes no batch's lock, so these are apart from dispatch's rows."""

from functools import cached_property

import msgspec
from django.contrib.auth.models import Group
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Exists, OuterRef, Q, Subquery
from django.utils.translation import gettext_lazy as _

from scheduler.batches.models import Batch, Job, JobState
from scheduler.database.stored import Stored
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.policy.facts import Outlook
from scheduler.policy.forecasts import Calibration
from scheduler.policy.learning import WasteRecord
from scheduler.submitters.models import MAX_SHARE, Submitter


class Regulation(models.Model):
    """The one row for the whole pool."""

    at = models.DateTimeField(null=True)
    stored_outlook = models.JSONField(null=True)
    stored_waste = models.JSONField(default=dict)
    waste = Stored(WasteRecord, "stored_waste")
    shares = models.JSONField(default=dict, help_text="Effective, by active submitter.")
    misses = models.JSONField(default=list, help_text="Actual over modelled time, by batch.")

    def __str__(self) -> str:
        return f"regulation at {self.at}"

    @classmethod
    def load(cls) -> "Regulation":
        return cls.objects.first() or cls(pk=1)

    @cached_property
    def outlook(self) -> Outlook:
        return msgspec.convert(self.stored_outlook or {}, Outlook)

    @property
    def calibration(self) -> Calibration:
        return Calibration.of(self.misses)

    def share_of(self, submitter: Submitter) -> float:
        return self.shares.get(str(submitter.pk), submitter.share)


class Schedule(models.Model):
    """The plan for a batch that has not ended. Without a forecast, it is not getting on."""

    batch = models.OneToOneField(
        Batch, models.DO_NOTHING, db_constraint=False, related_name="schedule"
    )
    logical_start = models.DateTimeField(null=True)
    logical_end = models.DateTimeField(null=True)
    deadline = models.DateTimeField(null=True)
    starts_at = models.DateTimeField(null=True, help_text="When its next job should go out.")
    soonest = models.DateTimeField(null=True)
    likely = models.DateTimeField(null=True)
    latest = models.DateTimeField(null=True)
    from_results = models.BooleanField(default=False, help_text="It had some when last forecast.")
    running_for = models.FloatField(default=0, help_text="The mean age of its live attempts.")
    cohorts_running_for = models.JSONField(default=dict, help_text="The same, by lane.")
    copies_running = models.PositiveIntegerField(default=0)
    # The forecast at a quarter done, kept to be compared with the truth.
    quarter_at = models.DateTimeField(null=True)
    quarter_seconds = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"schedule of {self.batch_id}"


class CopyRequestQuerySet(models.QuerySet["CopyRequest"]):
    def open(self) -> "CopyRequestQuerySet":
        """Those whose job still runs, and has no live attempt that the regulator did not see."""
        attempts = Attempt.objects.filter(job=OuterRef("job"))
        # Asked as a join, PostgreSQL may start from the jobs, and read them all.
        state = Subquery(Job.objects.filter(pk=OuterRef("job")).values("state"))
        answered = attempts.filter(pk__gt=OuterRef("newest_attempt"), ended_at=None)
        return self.alias(state=state).filter(~Exists(answered), state=JobState.RUNNING)

    def open_to(self, host_id: int) -> "CopyRequestQuerySet":
        """A copy on the host that has the straggler would share its fate, or fail there again."""
        spoilt = Q(ended_at=None) | Q(
            state__in=[
                AttemptState.FAILED,
                AttemptState.INTERRUPTED,
                AttemptState.INVALID,
                AttemptState.UNCHECKED,
            ]
        )
        there = Attempt.objects.filter(spoilt, job=OuterRef("job"), host=host_id)
        return self.open().filter(~Exists(there))


class CopyRequest(models.Model):
    """A running job that should get one more attempt."""

    job = models.OneToOneField(
        Job, models.DO_NOTHING, db_constraint=False, related_name="copy_request"
    )
    batch = models.ForeignKey(Batch, models.DO_NOTHING, db_constraint=False, related_name="+")
    newest_attempt = models.BigIntegerField()

    objects = CopyRequestQuerySet.as_manager()

    def __str__(self) -> str:
        return f"copy of {self.job_id}"


class ShareSample(models.Model):
    """The work that a submitter was due, and got, in one period."""

    submitter = models.ForeignKey(Submitter, models.CASCADE, related_name="share_samples")
    period = models.DateTimeField()
    entitled = models.FloatField(default=0)
    received = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["period", "submitter"], name="one_sample_a_period")
        ]

    def __str__(self) -> str:
        return f"share of {self.submitter_id} at {self.period}"


class GroupShare(models.Model):
    group = models.OneToOneField(Group, models.CASCADE, related_name="share")
    share = models.FloatField(
        _("share"),
        default=0,
        validators=[MinValueValidator(0), MaxValueValidator(MAX_SHARE)],
        help_text=_("Split among the members who have work, on top of their own shares."),
    )

    class Meta:
        verbose_name = verbose_name_plural = _("share of the pool")

    def __str__(self) -> str:
        return f"{self.share:g}"
