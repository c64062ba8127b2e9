from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from scheduler.batches.models.batches import Batch
from scheduler.submitters.models import Submitter


class BatchEvent(models.Model):
    """A line of a batch's history. ``traceback`` is for admins alone."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="events")
    reason = models.JSONField()
    actor = models.ForeignKey(Submitter, models.SET_NULL, null=True, related_name="+")
    traceback = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)
    announced = models.BooleanField(default=False, help_text="Its webhooks have been queued.")

    class Meta:
        indexes = [
            models.Index(fields=["id"], condition=Q(announced=False), name="event_to_announce")
        ]
        verbose_name = _("event")
        verbose_name_plural = _("events")

    def __str__(self) -> str:
        return self.reason["code"]
