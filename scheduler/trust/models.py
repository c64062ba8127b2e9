from django.db import models

from scheduler.apps.models import App
from scheduler.hosts.models import Host


class TrackRecord(models.Model):
    """The verdicts on a host's results for one app that checks them.

    A verdict comes with another host's request or from a task, and neither may lock the host.
    So these rows are apart from its own, and are locked last of all.
    """

    host = models.ForeignKey(Host, models.CASCADE, db_index=False, related_name="track_records")
    app = models.ForeignKey(App, models.CASCADE, related_name="+")
    confirmed = models.PositiveIntegerField(default=0, help_text="Since it was last wrong.")
    wrong = models.PositiveIntegerField(default=0, help_text="Wrong since it was last right.")
    jobs_done = models.PositiveBigIntegerField(default=0)
    work_done = models.FloatField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["host", "app"], name="one_track_record")]

    def __str__(self) -> str:
        return f"record of {self.host_id} for {self.app_id}"
