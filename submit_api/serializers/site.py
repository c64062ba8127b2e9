"""The account, the apps and the hosts."""

from functools import cached_property
from typing import Any, cast

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from scheduler import keys
from scheduler.allowances import requests
from scheduler.allowances.models import QuotaRequest
from scheduler.apps.models import App
from scheduler.apps.params import Param
from scheduler.hosts import hindrances
from scheduler.hosts.models import Host
from scheduler.reasons import Reason
from scheduler.submitters.models import Submitter
from scheduler.submitters.usage import Item, itemise
from submit_api.serializers.reasons import Explained


class UsageSerializer(s.Serializer):
    kind = s.CharField(help_text="batch, dataset, broadcast or upload")
    id = s.CharField()
    name = s.CharField()
    input_bytes = s.IntegerField()
    output_bytes = s.IntegerField()
    log_bytes = s.IntegerField()
    package_bytes = s.IntegerField()
    upload_bytes = s.IntegerField()
    bytes = s.IntegerField()
    frees_bytes = s.IntegerField()


class QuotaRequestSerializer(s.ModelSerializer):
    class Meta:
        model = QuotaRequest
        fields = ["wanted_bytes", "why", "created_at"]


class MeSerializer(s.ModelSerializer):
    may_submit = s.BooleanField()
    groups: s.Field = s.SlugRelatedField("name", many=True, read_only=True)
    quota_request = s.SerializerMethodField()
    is_admin = s.BooleanField(source="is_superuser")
    scripts = s.BooleanField(source="may_run_scripts")
    used_bytes = s.SerializerMethodField()
    usage = s.SerializerMethodField()

    class Meta:
        model = Submitter
        fields = [
            *("username", "is_admin", "may_submit", "scripts", "groups", "ends_at", "share"),
            *("quota_bytes", "quota_request", "used_bytes", "usage"),
        ]

    @cached_property
    def _items(self) -> list[Item]:
        return itemise(cast(Submitter, self.instance))

    @extend_schema_field(QuotaRequestSerializer(allow_null=True))
    def get_quota_request(self, submitter: Submitter) -> Any:
        pending = requests.pending_for(submitter)
        return QuotaRequestSerializer(pending).data if pending else None

    def get_used_bytes(self, submitter: Submitter) -> int:
        # Not the ledger's, which may have moved on while the rows were read.
        return sum(item.bytes for item in self._items)

    @extend_schema_field(UsageSerializer(many=True))
    def get_usage(self, submitter: Submitter) -> Any:
        return UsageSerializer(self._items, many=True).data


class ParamSerializer(s.Serializer):
    name = s.CharField()
    type = s.CharField()
    label = s.CharField()  # type: ignore[assignment]
    help = s.CharField()
    required = s.BooleanField()  # type: ignore[assignment]
    default = keys.ValueField(allow_null=True)
    choices = s.ListField(child=s.CharField())
    choice_labels = s.SerializerMethodField()
    min = s.FloatField(allow_null=True)
    max = s.FloatField(allow_null=True)

    def get_choice_labels(self, param: Param) -> dict[str, str]:
        return {choice: param.label_of(choice) for choice in param.choices}


class AppSerializer(s.ModelSerializer):
    version = s.IntegerField(source="version.number")
    command = s.SerializerMethodField()
    outputs = s.ListField(child=s.CharField(), source="version.definition.outputs")
    params = ParamSerializer(many=True)

    class Meta:
        model = App
        fields = ["name", "title", "description", "version", "command", "outputs", "params"]

    def get_command(self, app: App) -> list[str]:
        return app.version.definition.programs[0].command


class HostSerializer(Explained, s.ModelSerializer):
    """The reason says why it gets no new jobs: it rests, or its disk is full, say."""

    online = s.BooleanField()
    takes_work = s.BooleanField(
        help_text="False if an admin has drained or banned it, or it rests."
    )
    running = s.IntegerField()
    traits = s.DictField(help_text="All that a requirement sees of it, as `host.NAME`.")
    runners = s.ListField(child=s.CharField())
    app_names = s.ListField(child=s.CharField(), help_text="Set on its agent. None means all.")
    keeps = s.ListField(child=s.CharField(), help_text="Of dataset, pip_env and conda_env.")
    speed = s.FloatField(source="record.speed")
    availability = s.FloatField(source="record.availability")
    reliability = s.FloatField(source="record.reliability")

    class Meta:
        model = Host
        fields = [
            *("id", "name", "pool", "platform", "cpus", "memory_bytes", "allow_scripts"),
            *("disk_bytes", "gpus", "runners", "allow_network", "app_names", "keeps"),
            *("attributes", "traits", "online", "takes_work", "last_seen", "running"),
            *("speed", "availability", "reliability"),
            *("client", "resting_until", "reason", "reason_code"),
        ]

    def reason_for(self, instance: Host) -> Reason | None:
        return hindrances.of(instance)
