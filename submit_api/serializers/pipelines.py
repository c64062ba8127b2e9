"""A pipeline's stages and edges, with their hosts and rates."""

from rest_framework import serializers as s

from scheduler.batches.models import JobState
from scheduler.pipelines import bottlenecks, reading
from scheduler.pipelines.models import Phase


class PipelineStageSerializer(s.Serializer):
    """Its figures are null while it stands still."""

    name = s.CharField(help_text="Also the name of its job.")
    state = s.ChoiceField(JobState.choices, source="job.state")
    host = s.CharField(allow_null=True, help_text="Where it is, or was last placed.")
    items = s.IntegerField(allow_null=True, help_text="Read in this run. Of a source, written.")
    rate = s.FloatField(allow_null=True, help_text="Those items, a second.")
    cores = s.FloatField(allow_null=True, help_text="The CPU that it uses.")
    starved = s.FloatField(allow_null=True, help_text="The part of its time with nothing to read.")
    blocked = s.FloatField(allow_null=True, help_text="The part in which it cannot write.")


class PipelineEdgeSerializer(s.Serializer):
    source = s.CharField(source="source.name")  # type: ignore[assignment]
    target = s.CharField(source="target.name")
    source_pipe = s.CharField(help_text="Empty for standard output.")
    target_pipe = s.CharField(help_text="Empty for standard input.")
    rate = s.FloatField(allow_null=True, help_text="Items a second.")
    bytes_per_second = s.IntegerField(allow_null=True)


class BottleneckSerializer(s.Serializer):
    limit = s.CharField(help_text=f"One of {', '.join(bottlenecks.ADVICE)}.")
    stage = s.CharField(source="stage.name")
    host = s.CharField(source="stage.host")
    edge = PipelineEdgeSerializer(allow_null=True, help_text="If the limit is a link.")
    advice = s.CharField()


class PipelineSerializer(s.Serializer):
    """Rates are of the last seconds while a stage runs, and of its whole last run afterwards."""

    state = s.CharField(
        help_text=f"One of {', '.join([*Phase.values, reading.PAUSED, reading.ENDED])}."
    )
    closing = s.BooleanField(source="is_closing", help_text="Its sources have been told to end.")
    run = s.IntegerField(source="pipeline.run", help_text="How often its stages have started.")
    measured_rate = s.FloatField(allow_null=True, help_text="Items of the sources, a second.")
    predicted_rate = s.FloatField(allow_null=True, help_text="The most that its hosts allow.")
    predicted_from_measurements = s.BooleanField(
        source="is_predicted_from_measurements", help_text="Else from the submitter's estimates."
    )
    bottleneck = BottleneckSerializer(allow_null=True)
    save_every = s.IntegerField(source="graph.save_every", help_text="Seconds. 0 is never.")
    saves = s.IntegerField(source="pipeline.saved")
    saved_at = s.DateTimeField(source="pipeline.saved_at", allow_null=True)
    saved_items = s.IntegerField(help_text="Of the sources, up to the last save.")
    parts = s.IntegerField(help_text="The jobs that hold what was saved.")
    stages = PipelineStageSerializer(many=True)
    edges = PipelineEdgeSerializer(many=True)
