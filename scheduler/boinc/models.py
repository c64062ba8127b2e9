from django.db import models

from scheduler.files.models import Content


class ProjectKey(models.Model):
    """A key that signs programs. The one with the highest number is in use."""

    number = models.PositiveIntegerField(primary_key=True)
    public = models.TextField(help_text="As clients hold it.")
    sealed = models.TextField(blank=True, help_text="The private half, unless kept elsewhere.")
    endorsement = models.TextField(blank=True, help_text="The previous key's signature of it.")

    def __str__(self) -> str:
        return f"key {self.number}"


class Signature(models.Model):
    """A file's signature, for when the private key is not on the server."""

    key = models.ForeignKey(ProjectKey, models.CASCADE, db_index=False, related_name="signatures")
    md5 = models.CharField(max_length=32)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "md5"], name="file_signed_once")]

    def __str__(self) -> str:
        return self.md5


class Stretch(Content):
    """Part of a file that a client has not finished sending. Any web node can go on from it."""

    # It may outlast its attempt, until the next tidying.
    attempt = models.ForeignKey(
        "scheduler.Attempt", models.DO_NOTHING, db_constraint=False, related_name="+"
    )
    slot = models.PositiveIntegerField(help_text="Which of the attempt's uploads.")
    start = models.PositiveBigIntegerField()

    def __str__(self) -> str:
        return f"upload {self.slot} of {self.attempt_id} from {self.start}"


class Receipt(models.Model):
    """What became of the bundle that the launcher sent, for the report that follows it."""

    attempt = models.OneToOneField(
        "scheduler.Attempt",
        models.DO_NOTHING,
        primary_key=True,
        db_constraint=False,
        related_name="+",
    )
    outputs = models.PositiveIntegerField(help_text="How many were stored.")
    breach = models.CharField(max_length=20, blank=True, help_text="The outcome, if none could be.")
    detail = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"receipt of {self.attempt_id}"
