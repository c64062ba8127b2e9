"""A batch, and the preview of one."""

from datetime import datetime
from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from scheduler.batches import retention
from scheduler.batches.models import Batch, BatchEvent, BatchState
from scheduler.batches.waiting import Explainer
from scheduler.datasets import using
from scheduler.keys import NeedsKeys
from scheduler.reasons import Reason
from scheduler.regulation import forecasting
from scheduler.site.models import SiteSettings
from scheduler.steps import chains
from submit_api.serializers.datasets import UsedDatasetSerializer
from submit_api.serializers.reasons import Explained
from submit_api.serializers.scheduling import ForecastSerializer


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


@extend_schema_field({"type": ["object", "array", "string", "number", "boolean", "null"]})
class AnyJson(s.JSONField):
    pass


class SharingSerializer(s.Serializer):
    group = s.CharField(source="group.name")
    full = s.BooleanField()


class LinkSerializer(s.Serializer):
    """A batch of a chain. If it is deleted or not yours to see, it has no name, state or jobs."""

    id = s.IntegerField(source="number")
    name = s.CharField(source="batch.name", allow_null=True)
    state = s.CharField(source="batch.state", allow_null=True)
    jobs = CountsSerializer(source="batch.counts", allow_null=True)
    owner = s.CharField()
    follows = s.CharField(help_text="`after`, `from`, `gather`, or empty.")
    earlier = s.IntegerField(allow_null=True, help_text="The batch that it follows.")
    depends = s.BooleanField(help_text="It waits for that batch, or still needs its files.")


class NeedsSerializer(s.ModelSerializer):
    """What each job asks for. A zero or an empty value asks for nothing."""

    resumable = s.ListField(child=s.CharField(), help_text="Its checkpoint files.")
    reach = s.CharField()

    class Meta:
        model = Batch
        fields = read_only_fields = NeedsKeys.NAMES


class BatchSerializer(Explained, s.ModelSerializer):
    owner = s.CharField(source="submitter.username")
    shared_with = SharingSerializer(many=True, source="sharings")
    open = s.BooleanField(source="is_open", help_text="A script may add rounds to it.")
    paused_itself = s.BooleanField()
    failing_job = s.CharField(allow_null=True, help_text="One whose log shows why it did.")
    app = s.CharField(source="version.app.name")
    progress = s.SerializerMethodField()
    prepared = AnyJson()
    jobs = CountsSerializer(source="counts")
    needs = NeedsSerializer(source="*")
    datasets = s.SerializerMethodField(help_text="The versions that it uses. Null in a list.")
    deadline = s.DateTimeField(allow_null=True)
    eta = s.DateTimeField(allow_null=True)
    forecast = s.SerializerMethodField()
    expires_at = s.SerializerMethodField()
    url = s.SerializerMethodField()
    stalled = s.SerializerMethodField(help_text="A step that cannot go on until somebody acts.")
    chain = s.SerializerMethodField(help_text="If it is in one: null in a list of batches.")

    class Meta:
        model = Batch
        fields = [
            *("id", "name", "app", "state", "reason", "reason_code", "progress", "prepared"),
            *("jobs", "needs", "datasets", "priority", "copies", "adaptive"),
            *("deadline", "eta", "forecast"),
            *("created_at", "finished_at", "expires_at", "keep", "url"),
            *("in_rounds", "open", "is_pipeline"),
            *("owner", "shared_with", "trial", "paused_itself", "failing_job"),
            *("stalled", "chain"),
        ]

    @cached_property
    def _explainer(self) -> Explainer:
        explainer = Explainer(self.context["request"].user)
        if self.parent:
            explainer.prefetch(self.parent.instance or ())
        return explainer

    @cached_property
    def _site(self) -> SiteSettings:
        return SiteSettings.load()

    def reason_for(self, instance: Batch) -> Reason | None:
        return self._explainer.reason(instance)

    @extend_schema_field(ProgressSerializer(allow_null=True))
    def get_progress(self, batch: Batch) -> Any:
        return ProgressSerializer(batch).data if batch.state == BatchState.PREPARING else None

    @extend_schema_field(ForecastSerializer(allow_null=True))
    def get_forecast(self, batch: Batch) -> Any:
        finish = forecasting.of(batch)
        return ForecastSerializer(finish).data if finish else None

    def get_stalled(self, batch: Batch) -> bool:
        return self._explainer.steps.is_stalled(batch)

    @extend_schema_field(LinkSerializer(many=True, allow_null=True))
    def get_chain(self, batch: Batch) -> Any:
        if self.parent and (batch.follows or batch.has_steps):
            return None
        return LinkSerializer(chains.around(batch, self.context["request"].user), many=True).data

    @extend_schema_field(UsedDatasetSerializer(many=True, allow_null=True))
    def get_datasets(self, batch: Batch) -> Any:
        return None if self.parent else using.described(batch)

    def get_expires_at(self, batch: Batch) -> datetime | None:
        return retention.expires_at(batch, self._site)

    def get_url(self, batch: Batch) -> str:
        return self.context["request"].build_absolute_uri(batch.get_absolute_url())


class EventSerializer(Explained, s.ModelSerializer):
    actor = s.CharField(source="actor.username", allow_null=True, help_text="Null for the server.")

    class Meta:
        model = BatchEvent
        fields = ["id", "at", "actor", "reason", "reason_code"]


class CommandSerializer(s.Serializer):
    name = s.CharField()
    command = s.ListField(child=s.CharField())


class ForeseenStageSerializer(CommandSerializer):
    host = s.CharField(allow_null=True, help_text="Where it would go now, if that can be said.")
    feeds = s.ListField(child=s.CharField())


class PreviewSerializer(s.Serializer):
    jobs = s.IntegerField(allow_null=True)
    commands = CommandSerializer(many=True)
    charged_bytes = s.IntegerField()
    room_bytes = s.IntegerField()
    missing = s.ListField(child=s.CharField())
    warnings = s.ListField(child=s.CharField())
    forecast = ForecastSerializer(allow_null=True)
    stages = ForeseenStageSerializer(many=True, help_text="Empty, unless it is a pipeline.")
    items_per_second = s.FloatField(allow_null=True, help_text="What a pipeline's estimates give.")
