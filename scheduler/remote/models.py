from django.db import models
from django.db.models import Q
from django.utils import timezone

from scheduler.apps.models import App
from scheduler.batches.models import Batch
from scheduler.credentials import Credential
from scheduler.submitters.models import Submitter


class SubmitKey(Credential):
    """A script's authenticator. Links to outputs are digests of it, so a hash is not enough."""

    PREFIX = "bys"

    submitter = models.ForeignKey(Submitter, models.CASCADE, related_name="submit_keys")
    sealed = models.TextField(editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["submitter"], condition=Q(revoked_at=None), name="one_submit_key"
            )
        ]

    def __str__(self) -> str:
        return self.hint


class RemoteBatch(models.Model):
    """What a script has said of a batch besides its jobs."""

    batch = models.OneToOneField(Batch, models.CASCADE, primary_key=True, related_name="remote")
    awaits_jobs = models.BooleanField(default=False)
    expires_at = models.DateTimeField(null=True, db_index=True, help_text="It is retired then.")

    def __str__(self) -> str:
        return str(self.batch_id)


class RetiredBatch(models.Model):
    """What a script can still ask about a batch that has been deleted by retiring it."""

    id = models.BigIntegerField(primary_key=True, help_text="The batch's.")
    submitter = models.ForeignKey(Submitter, models.CASCADE, related_name="+")
    app = models.ForeignKey(App, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    total = models.PositiveIntegerField()
    succeeded = models.PositiveIntegerField()
    created_at = models.DateTimeField()
    finished_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name
