import base64
import secrets
import uuid

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from scheduler.submitters.models import Submitter

TEST = "webhook.test"
"""The type of the message that an owner sends to try an endpoint."""


class Event(models.TextChoices):
    SUBMITTED = "batch.submitted", _("Submitted.")
    STARTED = "batch.started", _("Ready to run.")
    PAUSED = "batch.paused", _("Paused.")
    RESUMED = "batch.resumed", _("Resumed.")
    FINISHED = "batch.finished", _("Finished.")
    REOPENED = "batch.reopened", _("Opened again.")
    CANCELLED = "batch.cancelled", _("Cancelled.")
    REJECTED = "batch.rejected", _("Rejected.")


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Webhook(models.Model):
    """An endpoint that hears of its owner's batches. Signing needs the secret, so it is kept."""

    owner = models.ForeignKey(Submitter, models.CASCADE, related_name="webhooks")
    url = models.CharField(max_length=2000)
    events = models.JSONField(default=list)
    secret = models.CharField(max_length=60, default=new_secret)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.url


class Delivery(models.Model):
    """One message to one endpoint, with how its last try went."""

    class State(models.TextChoices):
        WAITING = "waiting", pgettext_lazy("delivery", "waiting")
        SUCCEEDED = "succeeded", pgettext_lazy("delivery", "delivered")
        FAILED = "failed", pgettext_lazy("delivery", "failed")

    class Trouble(models.TextChoices):
        NOT_ALLOWED = "not_allowed", _("The host is no longer allowed. Ask an admin.")
        UNREACHABLE = "unreachable", _("The host could not be reached.")
        CERTIFICATE = "certificate", _("No secure connection was made. Check the certificate.")
        TIMED_OUT = "timed_out", _("The answer took too long.")
        NOT_HTTP = "not_http", _("The answer was not HTTP.")
        REDIRECT = "redirect", _("Redirects are not followed. Use the final address.")

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    key = models.UUIDField(default=uuid.uuid4, help_text="The webhook-id of every try.")
    event = models.CharField(max_length=40)
    body = models.TextField()
    state = models.CharField(max_length=10, choices=State, default=State.WAITING)
    tries = models.PositiveSmallIntegerField(default=0)
    status = models.PositiveSmallIntegerField(null=True, blank=True)
    trouble = models.CharField(max_length=20, choices=Trouble, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(
        default=timezone.now,
        db_index=True,
        help_text="When it is next tried or, once it no longer waits, forgotten.",
    )

    def __str__(self) -> str:
        return f"{self.event} to {self.webhook_id}"
