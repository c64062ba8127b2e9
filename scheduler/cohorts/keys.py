from rest_framework import serializers

from scheduler.batches.models import MAX_FAILURES
from scheduler.keys import Keys, NeedsKeys


class CohortKeys(Keys):
    """What each job of a round needs. For a key that is left out, the batch's holds."""

    kind = serializers.CharField(
        max_length=200, required=False, help_text="Jobs of one kind should take about as long."
    )
    cpus = NeedsKeys._declared_fields["cpus"]
    memory = NeedsKeys._declared_fields["memory"]
    disk = NeedsKeys._declared_fields["disk"]
    gpus = NeedsKeys._declared_fields["gpus"]
    runtime = NeedsKeys._declared_fields["runtime"]
    time_limit = NeedsKeys._declared_fields["time_limit"]
    hold = serializers.BooleanField(
        required=False,
        help_text="If false, a job that passes a limit fails, and no failure pauses the batch.",
    )
    tries = serializers.IntegerField(
        min_value=1, max_value=MAX_FAILURES, required=False, help_text="So many failures end a job."
    )
