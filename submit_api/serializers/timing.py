"""Where an open batch's time went, and how much more it will take."""

from typing import Any

from rest_framework import serializers as s

from scheduler.rounds.models import Round


class SpentSerializer(s.Serializer):
    """No moment counts twice, even if rounds overlap."""

    seconds = s.FloatField(help_text="The sum of the other three.")
    script_seconds = s.FloatField(source="script", help_text="With no round under way.")
    slowest_seconds = s.FloatField(source="slowest", help_text="With the slowest host at work.")
    overhead_seconds = s.FloatField(source="overhead", help_text="Waiting, messages, lost work.")


class PredictionSerializer(s.Serializer):
    """The last round should end between `soonest` and `latest` four times in five."""

    rounds = s.IntegerField()
    total_seconds = s.FloatField(help_text="From the batch's submission.")
    soonest = s.DateTimeField()
    likely = s.DateTimeField()
    latest = s.DateTimeField()


class HostShareSerializer(s.Serializer):
    name = s.CharField()
    items = s.IntegerField(help_text="A job that is not of a map counts as one.")
    share = s.FloatField(help_text="Of the items, from 0 to 1.")
    item_seconds = s.FloatField()


class TimingSerializer(s.Serializer):
    rounds = s.IntegerField(help_text="Added so far.")
    rounds_ended = s.IntegerField()
    expected_rounds = s.IntegerField(allow_null=True)
    spent = SpentSerializer(help_text="Until the last round that has ended.")
    next_round = SpentSerializer(allow_null=True)
    forecast = PredictionSerializer(allow_null=True)
    hosts_used = s.IntegerField()
    hosts = HostShareSerializer(many=True, help_text="The 20 that did most.")


class RoundTimeSerializer(s.ModelSerializer):
    items = s.IntegerField()
    spent = SpentSerializer(source="times.spent", allow_null=True, help_text="Once it has ended.")
    slowest_host = s.CharField(source="times.slowest_host", allow_blank=True)

    class Meta:
        model = Round
        fields = ["number", "jobs", "items", "created_at", "ended_at", "spent", "slowest_host"]

    def to_representation(self, instance: Round) -> dict[str, Any]:
        return super().to_representation(instance) | ({} if instance.ended_at else {"spent": None})
