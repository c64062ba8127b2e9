"""What the API says."""

import base64
from datetime import datetime
from functools import cached_property
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from scheduler import keys
from scheduler.apps.models import App
from scheduler.batches import jobs, retention
from scheduler.batches.models import Batch, BatchState, Job
from scheduler.batches.waiting import Explainer
from scheduler.dispatch.models import Attempt, OutputKind
from scheduler.hosts.models import Host
from scheduler.packages.models import Package
from scheduler.packages.results import Placed
from scheduler.reasons import Reason, in_words
from scheduler.site.models import SiteSettings
from scheduler.submitters import usage
from scheduler.submitters.models import Submitter


def _url(serializer: s.BaseSerializer, name: str, *args: Any) -> str:
    return serializer.context["request"].build_absolute_uri(reverse(f"api:{name}", args=args))


class Explained(s.Serializer):
    """Adds the reason, in the reader's language and as a code. Both are empty if there is none."""

    reason = s.SerializerMethodField()
    reason_code = s.SerializerMethodField()

    def reason_for(self, instance: Any) -> Reason | None:
        return instance.reason

    def get_reason(self, instance: Any) -> str:
        return in_words(self.reason_for(instance))

    def get_reason_code(self, instance: Any) -> str:
        return (self.reason_for(instance) or {}).get("code", "")


class UsageSerializer(s.Serializer):
    kind = s.CharField(help_text="batch or upload")
    id = s.CharField()
    name = s.CharField()
    input_bytes = s.IntegerField()
    output_bytes = s.IntegerField()
    log_bytes = s.IntegerField()
    package_bytes = s.IntegerField()
    upload_bytes = s.IntegerField()
    bytes = s.IntegerField()
    frees_bytes = s.IntegerField()


class MeSerializer(s.ModelSerializer):
    is_admin = s.BooleanField(source="is_superuser")
    scripts = s.BooleanField(source="may_run_scripts")
    used_bytes = s.IntegerField(source="ledger.used_bytes")
    usage = s.SerializerMethodField()

    class Meta:
        model = Submitter
        fields = ["username", "is_admin", "scripts", "share", "quota_bytes", "used_bytes", "usage"]

    @extend_schema_field(UsageSerializer(many=True))
    def get_usage(self, submitter: Submitter) -> Any:
        return UsageSerializer(usage.itemise(submitter), many=True).data


class ParamSerializer(s.Serializer):
    name = s.CharField()
    type = s.CharField()
    label = s.CharField()  # type: ignore[assignment]
    help = s.CharField()
    required = s.BooleanField()  # type: ignore[assignment]
    default = keys.ValueField(allow_null=True)
    choices = s.ListField(child=s.CharField())
    min = s.FloatField(allow_null=True)
    max = s.FloatField(allow_null=True)


class AppSerializer(s.ModelSerializer):
    version = s.IntegerField(source="version.number")
    command = s.SerializerMethodField()
    outputs = s.ListField(child=s.CharField(), source="version.definition.outputs")
    params = ParamSerializer(many=True, source="version.definition.params")

    class Meta:
        model = App
        fields = ["name", "title", "description", "version", "command", "outputs", "params"]

    def get_command(self, app: App) -> list[str]:
        return app.version.definition.programs[0].command


class HostSerializer(s.ModelSerializer):
    online = s.BooleanField()
    running = s.IntegerField()

    class Meta:
        model = Host
        fields = [
            *("id", "name", "pool", "platform", "cpus", "memory_bytes", "allow_scripts"),
            *("attributes", "online", "last_seen", "running"),
        ]


class CountsSerializer(s.Serializer):
    total = s.IntegerField()
    waiting = s.IntegerField()
    running = s.IntegerField()
    succeeded = s.IntegerField()
    failed = s.IntegerField()
    held = s.IntegerField()
    cancelled = s.IntegerField()


class ProgressSerializer(s.Serializer):
    fraction = s.FloatField(source="progress")
    message = s.CharField(source="progress_message")


class BatchSerializer(Explained, s.ModelSerializer):
    app = s.CharField(source="version.app.name")
    progress = s.SerializerMethodField()
    jobs = CountsSerializer(source="counts")
    eta = s.DateTimeField(allow_null=True)
    expires_at = s.SerializerMethodField()
    url = s.SerializerMethodField()

    class Meta:
        model = Batch
        fields = [
            *("id", "name", "app", "state", "reason", "reason_code", "progress", "prepared"),
            *("jobs", "deadline", "eta", "created_at", "finished_at", "expires_at", "keep", "url"),
        ]

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer()

    @cached_property
    def _site(self) -> SiteSettings:
        return SiteSettings.load()

    def reason_for(self, instance: Batch) -> Reason | None:
        return self._explainer.reason(instance)

    @extend_schema_field(ProgressSerializer(allow_null=True))
    def get_progress(self, batch: Batch) -> Any:
        return ProgressSerializer(batch).data if batch.state == BatchState.PREPARING else None

    def get_expires_at(self, batch: Batch) -> datetime | None:
        return retention.expires_at(batch, self._site)

    def get_url(self, batch: Batch) -> str:
        return self.context["request"].build_absolute_uri(batch.get_absolute_url())


class CommandSerializer(s.Serializer):
    name = s.CharField()
    command = s.ListField(child=s.CharField())


class PreviewSerializer(s.Serializer):
    jobs = s.IntegerField(allow_null=True)
    commands = CommandSerializer(many=True)
    charged_bytes = s.IntegerField()
    room_bytes = s.IntegerField()
    missing = s.ListField(child=s.CharField())
    warnings = s.ListField(child=s.CharField())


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
            *("number", "state", "host", "exit_code", "elapsed_seconds", "created_at"),
            *("ended_at", "reason", "reason_code", "files"),
        ]

    def get_number(self, attempt: Attempt) -> int:
        return attempt.job.tries.index(attempt) + 1


class JobSerializer(Explained, s.ModelSerializer):
    params = s.SerializerMethodField()
    exit_code = s.IntegerField(source="last_attempt.exit_code", allow_null=True)
    host = s.CharField(source="last_attempt.host.name", allow_null=True)
    elapsed_seconds = s.FloatField(source="last_attempt.elapsed_seconds", allow_null=True)

    class Meta:
        model = Job
        fields = [
            *("index", "name", "state", "params", "reason", "reason_code"),
            *("exit_code", "host", "elapsed_seconds"),
        ]

    def get_params(self, job: Job) -> dict[str, Any]:
        return job.batch.plan.recipe.params_of(job.params)


class JobDetailSerializer(JobSerializer):
    command = s.SerializerMethodField()
    attempts = AttemptSerializer(many=True, source="tries")

    class Meta(JobSerializer.Meta):
        fields = [*JobSerializer.Meta.fields, "command", "attempts"]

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
