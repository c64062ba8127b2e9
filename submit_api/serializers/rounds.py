"""The rounds of an open batch."""

from rest_framework import serializers as s

from scheduler.rounds.models import Round


class RoundSerializer(s.ModelSerializer):
    first = s.IntegerField(help_text="The index of its first job. The others follow.")
    sizes = s.ListField(child=s.IntegerField(), help_text="Of a map: the items in each job.")
    after = s.IntegerField(help_text="Its results come after this in `results/`.")

    class Meta:
        model = Round
        fields = ["number", "first", "jobs", "sizes", "after", "created_at"]


class RoundPreviewSerializer(s.Serializer):
    jobs = s.IntegerField()
    charged_bytes = s.IntegerField()
    missing = s.ListField(child=s.CharField())
