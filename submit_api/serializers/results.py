"""Jobs, and what they produced."""

import base64
from functools import cached_property
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from scheduler.batches import jobs
from scheduler.batches.models import MAX_FAILURES, Job
from scheduler.dispatch.models import Attempt, OutputKind
from scheduler.packages.models import Package
from scheduler.packages.results import Placed
from submit_api.serializers.reasons import Explained


def _url(serializer: s.BaseSerializer, name: str, *args: Any) -> str:
    return serializer.context["request"].build_absolute_uri(reverse(f"api:{name}", args=args))


class FileSerializer(s.Serializer):
    kind = s.ChoiceField(OutputKind.choices, source="output.kind")
    name = s.SerializerMethodField()
    path = s.CharField()
    size = s.IntegerField(source="output.size")
    sha256 = s.CharField(source="output.sha256")
    executable = s.BooleanField(source="output.executable")
    url = s.SerializerMethodField()
    content = s.SerializerMethodField()

    def get_name(self, file: Placed) -> str:
        return file.output.name or file.path

    def get_url(self, file: Placed) -> str:
        return _url(self, "batch-file", self.context["batch"].pk, file.output.pk)

    def get_content(self, file: Placed) -> str | None:
        data = self.context.get("contents", {}).get(file.output.pk)
        return None if data is None else base64.b64encode(data).decode()


class WithFiles(s.Serializer):
    """Needs ``files`` in its context, from `results.files_of`."""

    files = s.SerializerMethodField()

    def attempt_of(self, instance: Any) -> Attempt | None:
        return instance

    @cached_property
    def _file(self) -> FileSerializer:
        return FileSerializer(context=self.context)

    @extend_schema_field(FileSerializer(many=True))
    def get_files(self, instance: Any) -> list[dict[str, Any]]:
        attempt = self.attempt_of(instance)
        files = self.context["files"].get(attempt.pk, []) if attempt else []
        return [self._file.to_representation(file) for file in files]


class AttemptSerializer(Explained, WithFiles, s.ModelSerializer):
    number = s.SerializerMethodField()
    host = s.CharField(source="host.name")

    class Meta:
        model = Attempt
        fields = [
            *("id", "number", "state", "host", "exit_code", "elapsed_seconds", "created_at"),
            *("ended_at", "deadline", "progress", "is_copy", "reason", "reason_code", "files"),
            *("peak_memory_bytes", "load_seconds"),
        ]

    def get_number(self, attempt: Attempt) -> int:
        return attempt.job.tries.index(attempt) + 1


class JobSerializer(Explained, s.ModelSerializer):
    params = s.SerializerMethodField()
    exit_code = s.IntegerField(source="last_attempt.exit_code", allow_null=True)
    host = s.CharField(source="last_attempt.host.name", allow_null=True)
    elapsed_seconds = s.FloatField(source="last_attempt.elapsed_seconds", allow_null=True)
    peak_memory_bytes = s.IntegerField(source="last_attempt.peak_memory_bytes", allow_null=True)

    class Meta:
        model = Job
        fields = [
            *("index", "name", "state", "params", "reason", "reason_code"),
            *("cause", "exit_code", "host", "elapsed_seconds", "peak_memory_bytes"),
        ]

    def get_params(self, job: Job) -> dict[str, Any]:
        return job.batch.plan.recipe.params_of(job.params)


class JobNeedsSerializer(s.Serializer):
    kind = s.CharField(default="")
    tries = s.IntegerField(default=MAX_FAILURES)
    cpus = s.IntegerField()
    memory_bytes = s.IntegerField()
    disk_bytes = s.IntegerField()
    gpus = s.IntegerField()
    runtime_seconds = s.IntegerField(allow_null=True)
    time_limit_seconds = s.IntegerField(help_text="0 stands for the pool's.")


class JobDetailSerializer(JobSerializer):
    needs = JobNeedsSerializer(source="terms", help_text="Its round's, or else its batch's.")
    command = s.SerializerMethodField()
    attempts = AttemptSerializer(many=True, source="tries")

    class Meta(JobSerializer.Meta):
        fields = [*JobSerializer.Meta.fields, "command", "needs", "attempts"]

    def get_command(self, job: Job) -> list[str]:
        return jobs.command_of(job)


class ResultSerializer(WithFiles, JobSerializer):
    class Meta(JobSerializer.Meta):
        fields = ["sequence", *JobSerializer.Meta.fields, "files"]

    def attempt_of(self, instance: Job) -> Attempt | None:
        return instance.last_attempt


class PackageSerializer(Explained, s.ModelSerializer):
    url = s.SerializerMethodField()

    class Meta:
        model = Package
        fields = ["id", "number", "created_at", "jobs", "size", "reason", "reason_code", "url"]

    def get_url(self, package: Package) -> str:
        return _url(self, "package-zip", package.batch_id, package.number)
