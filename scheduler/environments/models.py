from functools import cached_property

import msgspec
from django.db import models

from batchyard.blueprints import Blueprint, Package
from scheduler.hosts.models import Host, Pool


class Environment(models.Model):
    """A blueprint with one choice of versions. Hosts keep their builds under its ``digest``."""

    digest = models.CharField(max_length=64, primary_key=True)
    key = models.CharField(max_length=64, db_index=True, help_text="Of whose it is, and of what.")
    stored_blueprint = models.JSONField()
    created_at = models.DateTimeField()
    used_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.digest

    @cached_property
    def blueprint(self) -> Blueprint:
        return msgspec.convert(self.stored_blueprint, Blueprint)


class Lock(models.Model):
    """What was installed on one kind of host. It counts for the batches that reach its pool."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="locks")
    pool = models.CharField(max_length=10, choices=Pool)
    platform = models.CharField(max_length=100)
    python = models.CharField(max_length=20, blank=True, help_text="The host's own, if used.")
    stored_packages = models.JSONField()
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.environment_id} on {self.platform}"

    @cached_property
    def packages(self) -> list[Package]:
        return msgspec.convert(self.stored_packages, list[Package])


class Build(models.Model):
    """How a host's last build of a batch's environment ended."""

    batch = models.ForeignKey(
        "scheduler.Batch", models.CASCADE, db_index=False, related_name="builds"
    )
    host = models.ForeignKey(Host, models.CASCADE, related_name="builds")
    ended_at = models.DateTimeField()
    failed = models.BooleanField(default=False)
    own_trouble = models.BooleanField(default=False, help_text="The host's, and not the file's.")
    missing = models.JSONField(default=list, help_text="Packages that the host's index lacks.")
    log = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["batch", "host"], name="built_once")]

    def __str__(self) -> str:
        return f"build for {self.batch_id} on {self.host_id}"
