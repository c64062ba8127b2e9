from django.db import models
from django.utils import timezone

from scheduler.batches.models import Batch
from scheduler.dispatch.models import Output
from scheduler.files.models import Content


class Package(models.Model):
    """The jobs that succeeded with a sequence above ``after``, up to ``through``.

    A success is final, so two numbers freeze the list, and the zip is made as it is sent.
    """

    batch = models.ForeignKey(Batch, models.CASCADE, db_index=False, related_name="packages")
    number = models.PositiveIntegerField()
    after = models.PositiveBigIntegerField()
    through = models.PositiveBigIntegerField()
    jobs = models.PositiveIntegerField()
    size = models.PositiveBigIntegerField()
    reason = models.JSONField(null=True, blank=True, help_text="Why prepare_outputs had no part.")
    created_at = models.DateTimeField(default=timezone.now)
    announced = models.BooleanField(default=False)

    class Meta:
        ordering = ["batch_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["batch", "number"], name="package_numbered"),
            models.UniqueConstraint(fields=["batch", "after"], name="result_packaged_once"),
        ]

    def __str__(self) -> str:
        return f"package {self.number} of {self.batch_id}"


class PackageFile(Content):
    """The manifest, which is free, or a file that ``prepare_outputs`` added, which is charged."""

    package = models.ForeignKey(Package, models.CASCADE, related_name="files")
    name = models.CharField(max_length=1000)
    charged = models.BooleanField()

    def __str__(self) -> str:
        return self.name


class Placement(models.Model):
    """Where ``prepare_outputs`` put an output in the zip. With no path, it left it out."""

    package = models.ForeignKey(Package, models.CASCADE, related_name="placements")
    output = models.OneToOneField(Output, models.DO_NOTHING, related_name="placement")
    path = models.CharField(max_length=1000, blank=True)

    def __str__(self) -> str:
        return self.path
