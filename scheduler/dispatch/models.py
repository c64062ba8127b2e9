import re
from datetime import datetime

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from scheduler.apps.definition import Program
from scheduler.batches.causes import HOLDS
from scheduler.batches.models import Job
from scheduler.files.models import Content
from scheduler.hosts.models import Host


class AttemptState(models.TextChoices):
    RUNNING = "running", pgettext_lazy("attempt", "running")
    REPORTED = "reported", pgettext_lazy("attempt", "reported")
    ACCEPTED = "accepted", pgettext_lazy("attempt", "accepted")
    AGREED = "agreed", pgettext_lazy("attempt", "agreed")
    DISAGREED = "disagreed", pgettext_lazy("attempt", "disagreed")
    INVALID = "invalid", pgettext_lazy("attempt", "invalid")
    UNCHECKED = "unchecked", pgettext_lazy("attempt", "unchecked")
    UNCONFIRMED = "unconfirmed", pgettext_lazy("attempt", "unconfirmed")
    FAILED = "failed", pgettext_lazy("attempt", "failed")
    LOST = "lost", pgettext_lazy("attempt", "lost")
    INTERRUPTED = "interrupted", pgettext_lazy("attempt", "interrupted")
    RETURNED = "returned", pgettext_lazy("attempt", "handed back")
    CANCELLED = "cancelled", pgettext_lazy("attempt", "cancelled")


UNDECIDED = (AttemptState.REPORTED, AttemptState.UNCHECKED, AttemptState.UNCONFIRMED)
WITH_OUTPUTS = (AttemptState.RUNNING, AttemptState.ACCEPTED, *UNDECIDED)
"""Of any other attempt, only the logs are kept."""


class OutputKind(models.TextChoices):
    OUTPUT = "output", _("output")
    STDOUT = "stdout", _("standard output")
    STDERR = "stderr", _("standard error")


class AttemptQuerySet(models.QuerySet["Attempt"]):
    def awaiting_check(self) -> "AttemptQuerySet":
        return self.filter(state=AttemptState.REPORTED, answer="")


class Attempt(models.Model):
    """One try of a job on a host. A job may have several at once."""

    job = models.ForeignKey(Job, models.DO_NOTHING, related_name="attempts")
    host = models.ForeignKey(Host, models.PROTECT, db_index=False, related_name="attempts")
    request_id = models.CharField(max_length=32)
    state = models.CharField(max_length=12, choices=AttemptState, default=AttemptState.RUNNING)
    reason = models.JSONField(null=True, blank=True)
    exit_code = models.IntegerField(null=True)
    elapsed_seconds = models.FloatField(null=True)
    load_seconds = models.FloatField(default=0, help_text="Of that, for starting a warm worker.")
    created_at = models.DateTimeField()
    deadline = models.DateTimeField(null=True, help_text="Passing it calls for another attempt.")
    allowed_seconds = models.FloatField(default=0, help_text="The time that it was first given.")
    progress = models.FloatField(null=True)
    target = models.CharField(max_length=120, blank=True, help_text="Else its host's platform.")
    is_copy = models.BooleanField(default=False)
    host_class = models.CharField(max_length=100, blank=True, help_text="If its app asks for one.")
    answer = models.CharField(max_length=64, blank=True, help_text="Results that match share it.")
    ended_at = models.DateTimeField(null=True)
    peak_memory_bytes = models.PositiveBigIntegerField(null=True)
    error_line = models.TextField(blank=True, help_text="What its stderr says of its failure.")
    has_live_log = models.BooleanField(default=False)
    to_split = models.BooleanField(default=False, help_text="Its host is told to evict it.")
    followed_until = models.DateTimeField(null=True, help_text="Somebody is reading its log.")

    objects = AttemptQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["job"], condition=Q(state="accepted"), name="one_accepted_result"
            )
        ]
        indexes = [models.Index(fields=["state", "host"], name="attempt_by_state")]

    def __str__(self) -> str:
        return self.key

    @property
    def key(self) -> str:
        """Its name on the wire, which no other attempt has, even on a site restored from backup."""
        return f"{self.id}-{self.request_id}"

    @property
    def program(self) -> Program:
        return self.job.batch.version.definition.program_for(self.target or self.host.platform)

    @property
    def awaits_check(self) -> bool:
        """Its result has yet to be seen by the app's hooks."""
        return self.state == AttemptState.REPORTED and not self.answer

    @property
    def is_undecided(self) -> bool:
        """Its result is kept, though it has not been accepted."""
        return self.state in UNDECIDED

    @property
    def overran(self) -> bool:
        """It was stopped at a limit, and has left nothing to go on from."""
        return (self.reason or {}).get("code") in HOLDS

    def seconds_left(self, now: datetime) -> float:
        return (self.deadline - now).total_seconds() if self.deadline else 0

    @property
    def was_extended(self) -> bool:
        return self.seconds_left(self.created_at) > self.allowed_seconds + 0.001

    def is_result(self, kind: str) -> bool:
        """What a stage prints is no log: it must be neither cut nor repeated."""
        is_printed = kind == OutputKind.STDOUT and self.job.batch.is_pipeline
        return is_printed or kind == OutputKind.OUTPUT

    @staticmethod
    def pk_in(key: str) -> int | None:
        match = re.match(r"(\d{1,18})-", key, re.ASCII)
        return int(match[1]) if match else None


class Output(Content):
    """A file or a log that an attempt left. A log has no name."""

    attempt = models.ForeignKey(Attempt, models.DO_NOTHING, related_name="outputs")
    kind = models.CharField(max_length=6, choices=OutputKind)
    name = models.CharField(max_length=1000, blank=True)
    executable = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name or self.kind


class CheckpointFile(Content):
    """A file of a job's checkpoint, or one that its ``sender`` has sent ahead of the next."""

    job = models.ForeignKey(Job, models.DO_NOTHING, related_name="checkpoint_files")
    sender = models.ForeignKey(Attempt, models.DO_NOTHING, null=True, related_name="+")
    name = models.CharField(max_length=1000)

    def __str__(self) -> str:
        return self.name


class LivePiece(models.Model):
    """Part of the end of a running attempt's log. The pieces of one log have no gap between."""

    attempt = models.ForeignKey(Attempt, models.DO_NOTHING, related_name="live_pieces")
    kind = models.CharField(max_length=6, choices=OutputKind)
    start = models.PositiveBigIntegerField()
    end = models.PositiveBigIntegerField()
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"{self.kind} of {self.attempt_id} from {self.start}"


class News(models.Model):
    """A counter that rises whenever hosts have something to learn. Waiting hosts watch it."""

    count = models.BigIntegerField(default=0)
    broadcasts = models.BigIntegerField(default=0, help_text="Rises with each broadcast.")
    # The sweep counts the hosts, and their numbers set how often each calls.
    idle_hosts = models.PositiveIntegerField(default=0)
    busy_hosts = models.PositiveIntegerField(default=0)
    boinc_hosts = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.count)
