from django.contrib.auth.models import Group
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from scheduler.submitters.models import Submitter


class GroupQuota(models.Model):
    group = models.OneToOneField(Group, models.CASCADE, related_name="quota")
    quota_bytes = models.PositiveBigIntegerField(
        _("quota of each member"),
        help_text=_("Members with less are raised to it, now and when they join."),
    )

    def __str__(self) -> str:
        return f"quota of {self.group_id}"


class QuotaRequest(models.Model):
    """``wanted_bytes`` is the whole quota, and not what is added to it."""

    class State(models.TextChoices):
        OPEN = "open", pgettext_lazy("request", "open")
        GRANTED = "granted", pgettext_lazy("request", "granted")
        DECLINED = "declined", pgettext_lazy("request", "declined")

    submitter = models.ForeignKey(
        Submitter, models.CASCADE, related_name="quota_requests", verbose_name=_("submitter")
    )
    wanted_bytes = models.PositiveBigIntegerField(_("quota wanted"))
    why = models.TextField(_("reason"), blank=True)
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.OPEN)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("quota request")
        verbose_name_plural = _("quota requests")
        constraints = [
            models.UniqueConstraint(
                fields=["submitter"],
                condition=models.Q(state="open"),
                name="one_open_quota_request",
            )
        ]

    def __str__(self) -> str:
        return str(self.submitter)


class Usage(models.Model):
    """What a submitter used in one hour. It outlives their batches."""

    submitter = models.ForeignKey(Submitter, models.CASCADE, related_name="+")
    hour = models.DateTimeField()
    succeeded = models.PositiveIntegerField(default=0, help_text="Jobs.")
    failed = models.PositiveIntegerField(default=0, help_text="Attempts.")
    cpu_seconds = models.FloatField(default=0)
    peak_bytes = models.PositiveBigIntegerField(default=0, help_text="If the day's most so far.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["hour", "submitter"], name="one_usage_an_hour")
        ]

    def __str__(self) -> str:
        return f"usage of {self.submitter_id} at {self.hour}"
