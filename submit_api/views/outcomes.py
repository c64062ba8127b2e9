"""How a batch is going: its failures by cause, its trial, and the logs of its attempts."""

from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from batchyard.names import LOG_NAMES
from scheduler.batches import failures, trials
from scheduler.dispatch import live_logs
from scheduler.dispatch.models import Attempt
from scheduler.errors import NotFound
from scheduler.keys import WordField
from submit_api import pagination
from submit_api.serializers import outcomes as serializers
from submit_api.views.base import BatchView


class FailureList(BatchView):
    @extend_schema(responses=pagination.page_of(serializers.FailureSerializer))
    def get(self, request: Request, id: int) -> Response:
        """The largest groups of failed jobs that share a cause, largest first."""
        data = serializers.FailureSerializer(failures.groups(self.batch), many=True).data
        return pagination.page(request, data, cursor=None)


class Trial(BatchView):
    serializer_class = serializers.TrialSerializer

    def get(self, request: Request, id: int) -> Response:
        """What the jobs of the batch's trial took, and so what all will."""
        if not (report := trials.report(self.batch, self.submitter)):
            raise NotFound("no_trial", _("This batch has no trial, or that has not started yet."))
        return Response(self.get_serializer(report).data)


class LogQuery(s.Serializer):
    kind = WordField(list(LOG_NAMES), default="stdout")
    since = s.IntegerField(min_value=0, required=False, help_text="Without it, the log's end.")


class Log(BatchView):
    serializer_class = serializers.LogChunkSerializer

    @extend_schema(parameters=[LogQuery])
    def get(self, request: Request, id: int, attempt: int) -> Response:
        """A piece of an attempt's log, whether it runs or has ended."""
        found = get_object_or_404(Attempt, pk=attempt, job__batch=self.batch)
        return Response(self.get_serializer(live_logs.read(found, **self.query(LogQuery))).data)
