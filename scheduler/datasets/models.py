from django.contrib.auth.models import Group
from django.db import models
from django.db.models import Exists, OuterRef, Prefetch, Q
from django.urls import reverse
from django.utils import timezone

from batchyard import listings
from scheduler.batches.models import Batch
from scheduler.datasets.refs import DatasetRef, qualified
from scheduler.files.models import Content, InputFile
from scheduler.hosts.models import Pool
from scheduler.submitters.models import Submitter


class DatasetQuerySet(models.QuerySet["Dataset"]):
    def readable_by(self, user: Submitter) -> "DatasetQuerySet":
        """Their groups' that have a whole version, and all their own."""
        whole = Exists(DatasetVersion.objects.whole().filter(dataset=OuterRef("pk")))
        return self.filter(Q(owner=user) | (Q(group__in=user.groups.all()) & whole))

    def with_versions(self) -> "DatasetQuerySet":
        versions = Prefetch("versions", DatasetVersion.objects.defer("data").order_by("-number"))
        return self.select_related("owner", "group").prefetch_related(versions)


class Dataset(models.Model):
    """Its owner alone changes it, and is charged for it. The members of its group may use it."""

    owner = models.ForeignKey(Submitter, models.PROTECT, related_name="datasets")
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="datasets")
    name = models.CharField(max_length=100)
    reach = models.CharField(
        max_length=10, choices=Pool, default=Pool.CAMPUS, help_text="Of other members' batches."
    )
    last_number = models.PositiveIntegerField(default=0)

    objects = DatasetQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["group", "name"], name="one_dataset_a_group"),
            models.UniqueConstraint(
                fields=["owner", "name"], condition=Q(group=None), name="one_dataset_an_owner"
            ),
        ]

    def __str__(self) -> str:
        return qualified(self.group_name, self.name)

    def get_absolute_url(self) -> str:
        return reverse("dataset", args=[self.pk])

    @property
    def group_name(self) -> str:
        return self.group.name if self.group else ""

    @property
    def whole_versions(self) -> "list[DatasetVersion]":
        """Newest first, if fetched `with_versions`."""
        return [version for version in self.versions.all() if not version.purge_at]

    @property
    def latest(self) -> "DatasetVersion | None":
        return next(iter(self.whole_versions), None)

    @property
    def old_numbers(self) -> list[int]:
        return [version.number for version in self.whole_versions[1:]]


class VersionQuerySet(models.QuerySet["DatasetVersion"]):
    def whole(self) -> "VersionQuerySet":
        return self.filter(purge_at=None)

    def pending(self) -> "VersionQuerySet":
        return self.filter(number=0, purge_at__gt=timezone.now())


class DatasetVersion(Content):
    """Its content is the list of its files, so its ``sha256`` is the digest that hosts know."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField(default=0, help_text="0 until all its files are there.")
    file_count = models.PositiveIntegerField()
    total_bytes = models.PositiveBigIntegerField()
    created_at = models.DateTimeField(default=timezone.now)
    purge_at = models.DateTimeField(
        null=True, help_text="Hides one that is deleted, or lacks files. Its rows go at this time."
    )

    objects = VersionQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.ref)

    @property
    def ref(self) -> DatasetRef:
        return DatasetRef(
            name=self.dataset.name,
            group=self.dataset.group_name,
            number=self.number,
            digest=self.sha256,
            listing_bytes=self.size,
            total_bytes=self.total_bytes,
            dataset_id=self.dataset_id,
            version_id=self.pk,
        )

    def listed(self) -> list[listings.Listed]:
        return listings.decode(b"".join(self.chunks()))


class DatasetFile(models.Model):
    """A version's hold on a file of the dataset's owner."""

    version = models.ForeignKey(
        DatasetVersion, models.DO_NOTHING, db_index=False, related_name="holds"
    )
    file = models.ForeignKey(InputFile, models.DO_NOTHING, related_name="dataset_holds")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["version", "file"], name="in_version_once")]

    def __str__(self) -> str:
        return f"{self.version_id} holds {self.file_id}"


class DatasetUse(models.Model):
    """A batch names this version in its recipe."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="dataset_uses")
    version = models.ForeignKey(DatasetVersion, models.CASCADE, related_name="uses")

    def __str__(self) -> str:
        return f"{self.batch_id} uses {self.version_id}"
