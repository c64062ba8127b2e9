from django.db import models

from scheduler.hosts.models import Host


class Bandwidth(models.Model):
    """From one host to another. Only pairs that a pipeline has needed have a row."""

    sender = models.ForeignKey(Host, models.CASCADE, related_name="+", db_index=False)
    receiver = models.ForeignKey(Host, models.CASCADE, related_name="+")
    rate = models.FloatField(null=True, help_text="Bytes a second. It is 0 if there is no way.")
    measured_at = models.DateTimeField(null=True)
    asked_at = models.DateTimeField()
    is_awaited = models.BooleanField(default=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sender", "receiver"], name="one_bandwidth")]

    def __str__(self) -> str:
        return f"from host {self.sender_id} to host {self.receiver_id}"
