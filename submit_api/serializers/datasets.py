"""Datasets, and the versions that batches use."""

from rest_framework import serializers as s

from scheduler.datasets.models import Dataset, DatasetVersion


class DatasetVersionSerializer(s.ModelSerializer):
    digest = s.CharField(source="sha256", help_text="The SHA-256 of the list of its files.")
    bytes = s.IntegerField(source="total_bytes")

    class Meta:
        model = DatasetVersion
        fields = ["number", "digest", "file_count", "bytes", "created_at"]


class ListedSerializer(s.Serializer):
    name = s.CharField()
    sha256 = s.CharField()
    size = s.IntegerField()
    executable = s.BooleanField()


class DatasetFilesSerializer(DatasetVersionSerializer):
    files = ListedSerializer(many=True, source="listed")

    class Meta(DatasetVersionSerializer.Meta):
        fields = [*DatasetVersionSerializer.Meta.fields, "files"]


class DatasetSerializer(s.ModelSerializer):
    full_name = s.CharField(source="__str__", help_text="With its group's, if it has one.")
    owner = s.CharField(source="owner.username")
    group = s.CharField(source="group.name", allow_null=True)
    reach = s.CharField(help_text="The farthest pool that other members' batches may take it to.")
    version = s.IntegerField(source="latest.number", allow_null=True, help_text="The newest.")
    versions = DatasetVersionSerializer(many=True, source="whole_versions")

    class Meta:
        model = Dataset
        fields = ["id", "name", "full_name", "owner", "group", "reach", "version", "versions"]


class AddedDatasetSerializer(DatasetSerializer):
    is_new = s.SerializerMethodField(help_text="False if the newest version had just these files.")
    missing = s.SerializerMethodField(help_text="The hashes of the files that have yet to come.")

    class Meta(DatasetSerializer.Meta):
        fields = [*DatasetSerializer.Meta.fields, "is_new", "missing"]

    def get_is_new(self, dataset: Dataset) -> bool:
        return self.context["added"].is_new

    def get_missing(self, dataset: Dataset) -> list[str]:
        return list(self.context["added"].missing)


class UsedDatasetSerializer(s.Serializer):
    full_name = s.CharField(help_text="As a submission names just this version.")
    name = s.CharField()
    group = s.CharField(allow_null=True)
    version = s.IntegerField()
    digest = s.CharField()
