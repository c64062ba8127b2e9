from functools import cached_property

from django.db import models
from django.db.models import Count, Exists, OuterRef, Sum
from django.utils import timezone

from scheduler.files.models import Upload
from scheduler.hosts.models import Host, Pool
from scheduler.reasons import Reason, because


class BroadcastQuerySet(models.QuerySet["Broadcast"]):
    def with_files(self) -> "BroadcastQuerySet":
        return self.select_related("upload__file")


class Broadcast(models.Model):
    """Its upload holds the file, so it is charged, expires and goes with that."""

    upload = models.OneToOneField(Upload, models.CASCADE, related_name="broadcast")
    pool = models.CharField(max_length=10, choices=Pool)
    requirement = models.TextField(blank=True)
    executable = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects = BroadcastQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        return self.upload.name

    @property
    def sha256(self) -> str:
        """Empty until a stream has ended."""
        return self.upload.file.sha256 if self.upload.file else ""

    @property
    def size(self) -> int:
        """Of a stream, as much as its sender has offered so far."""
        return self.upload.length

    @cached_property
    def tally(self) -> dict[str, int]:
        """Its hosts in each state and in ``total``, and the bytes that those on course have."""
        online = Exists(Host.objects.online().filter(pk=OuterRef("host")))
        groups = self.copies.annotate(online=online).values_list("state", "online")
        counts, received = dict.fromkeys(CopyState.values, 0), 0
        for state, is_online, count, size in groups.annotate(Count("pk"), Sum("received_bytes")):
            counts[standing := _standing(state, is_online)] += count
            received += size if standing in UNDER_WAY else 0
        received += counts[CopyState.READY] * self.size
        return {"total": sum(counts.values()), **counts, "received_bytes": received}

    @property
    def is_done(self) -> bool:
        return bool(self.sha256) and not any(self.tally[state] for state in UNDER_WAY)


class CopyState(models.TextChoices):
    WAITING = "waiting"
    RECEIVING = "receiving"
    READY = "ready"
    FAILED = "failed"
    SKIPPED = "skipped"
    AWAY = "away"  # Never stored: one that is under way, while its host is not online.


UNDER_WAY = (CopyState.WAITING, CopyState.RECEIVING)


def _standing(state: str, is_online: bool) -> str:
    return CopyState.AWAY if state in UNDER_WAY and not is_online else state


class Copy(models.Model):
    """How far one host has got with a broadcast. Rows are added under the submitter's ledger."""

    broadcast = models.ForeignKey(Broadcast, models.CASCADE, db_index=False, related_name="copies")
    host = models.ForeignKey(Host, models.CASCADE, related_name="+")
    state = models.CharField(max_length=9, choices=CopyState, default=CopyState.WAITING)
    reason = models.JSONField(null=True, help_text="Why it failed, or was skipped.")
    received_bytes = models.PositiveBigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["broadcast", "host"], name="one_copy")]

    def __str__(self) -> str:
        return f"{self.broadcast_id} on {self.host_id}"

    @property
    def standing(self) -> str:
        return _standing(self.state, self.host.online)

    @property
    def hindrance(self) -> Reason | None:
        if self.standing != CopyState.AWAY:
            return self.reason
        host = self.host
        return host.trouble or because(
            "broadcast_no_work" if host.is_in_touch else "broadcast_silent"
        )
