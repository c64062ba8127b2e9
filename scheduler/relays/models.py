import msgspec
from django.db import models
from django.utils.translation import pgettext_lazy

from batchyard.relays import MAX_SKIPS, Skip
from scheduler.hosts.models import Host


class Relay(models.Model):
    """The hosts of one circle that have asked for one file. Its lock guards its links."""

    subject = models.CharField(max_length=64, help_text="What grants call the file.")
    circle = models.CharField(max_length=255)
    positions = models.PositiveIntegerField(default=0, help_text="How many it has given out.")
    awaited = models.PositiveIntegerField(default=0, help_text="The most that this wave can have.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subject", "circle"], name="one_relay")]

    def __str__(self) -> str:
        return f"{self.subject} in {self.circle}"


class LinkState(models.TextChoices):
    GATHERING = "gathering", pgettext_lazy("copy of a file", "waiting")
    MOVING = "moving", pgettext_lazy("copy of a file", "on its way")
    ARRIVED = "arrived", pgettext_lazy("copy of a file", "arrived")
    FAILED = "failed", pgettext_lazy("copy of a file", "failed")
    LOST = "lost", pgettext_lazy("copy of a file", "host lost")
    UNHEARD = "unheard", pgettext_lazy("copy of a file", "no word")


OPEN = (LinkState.GATHERING, LinkState.MOVING)


class Link(models.Model):
    """One host's getting of the file, for a batch or a broadcast.

    It reads only from lower positions, or from hosts whose copy is whole, so there is no cycle.
    """

    relay = models.ForeignKey(Relay, models.CASCADE, related_name="links")
    host = models.ForeignKey(Host, models.CASCADE, related_name="links")
    # Either may be deleted while a host joins, and neither is locked for that: see `endings.tidy`.
    batch = models.ForeignKey(
        "scheduler.Batch", models.CASCADE, null=True, db_constraint=False, related_name="links"
    )
    broadcast = models.ForeignKey(
        "scheduler.Broadcast", models.CASCADE, null=True, db_constraint=False, related_name="links"
    )
    name = models.TextField(blank=True, help_text="The file's, where it was asked for.")
    size = models.PositiveBigIntegerField(null=True, help_text="Unknown for a stream.")
    state = models.CharField(max_length=10, choices=LinkState, default=LinkState.GATHERING)
    position = models.PositiveIntegerField(null=True)
    upstream = models.ForeignKey(
        Host, models.SET_NULL, null=True, related_name="+", help_text="As planned."
    )
    joined_at = models.DateTimeField()
    heard_at = models.DateTimeField()

    # From its `relays.Leg`.
    seconds = models.FloatField(null=True)
    from_peers = models.PositiveBigIntegerField(default=0)
    from_server = models.PositiveBigIntegerField(default=0)
    source = models.ForeignKey(Host, models.SET_NULL, null=True, related_name="+")
    stored_skips = models.JSONField(default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["relay", "host"], condition=models.Q(state__in=OPEN), name="one_open_link"
            )
        ]

    def __str__(self) -> str:
        return f"host {self.host_id} in relay {self.relay_id}"

    @property
    def sender(self) -> Host | None:
        """Who sent the last of the file, or else is meant to. None is the server."""
        return self.upstream if self.seconds is None else self.source

    @property
    def skips(self) -> list[Skip]:
        return msgspec.convert(self.stored_skips, list[Skip])

    def note_skips(self, skips: list[Skip]) -> None:
        """Each source stands once, with the last fault that was found with it."""
        by_host = {skip.host: skip for skip in [*self.skips, *skips] if skip.host != self.host_id}
        self.stored_skips = msgspec.to_builtins(list(by_host.values())[: MAX_SKIPS * 2])
