"""Asking why a batch waits, moving its deadline or its place, and reading one's share."""

from datetime import timedelta

from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler import keys
from scheduler.batches import control, why
from scheduler.batches.spec import Extension, PriorityField
from scheduler.regulation import statements
from submit_api import parsing
from submit_api.serializers.batches import BatchSerializer
from submit_api.serializers.scheduling import ShareSerializer, WhySerializer
from submit_api.views.base import BatchView, SubmitterView


class Extend(BatchView):
    serializer_class = BatchSerializer

    @extend_schema(request=Extension)
    def post(self, request: Request, id: int) -> Response:
        """Move the deadline of the batch, and of its running attempts."""
        seconds = Extension.read(parsing.body(request))["by"]
        control.extend(self.batch, timedelta(seconds=seconds), actor=self.submitter)
        return Response(self.get_serializer(self.batch).data)


class PrioritySerializer(keys.Keys):
    priority = PriorityField()


class Priority(BatchView):
    serializer_class = BatchSerializer
    owner_only = True

    @extend_schema(request=PrioritySerializer)
    def post(self, request: Request, id: int) -> Response:
        """Set the batch's place among your own: higher goes first."""
        control.prioritise(self.batch, PrioritySerializer.read(parsing.body(request))["priority"])
        return Response(self.get_serializer(self.batch).data)


class WhyQuery(s.Serializer):
    job = s.CharField(required=False, trim_whitespace=False, help_text="A job's name.")


class Why(BatchView):
    serializer_class = WhySerializer

    @extend_schema(parameters=[WhyQuery])
    def get(self, request: Request, id: int) -> Response:
        """Why the batch, or one of its jobs, is waiting."""
        batch, name = self.batch, self.query(WhyQuery).get("job")
        answer = why.explain(batch, self.job(name) if name else None, self.submitter)
        return Response(self.get_serializer(answer).data)


class ShareQuery(s.Serializer):
    span = s.ChoiceField(list(statements.SPANS), default=statements.DEFAULT_SPAN)


class Share(SubmitterView):
    serializer_class = ShareSerializer

    @extend_schema(parameters=[ShareQuery])
    def get(self, request: Request) -> Response:
        """Your share, and the work that you were entitled to and received."""
        statement = statements.of(self.submitter, self.query(ShareQuery)["span"], timezone.now())
        return Response(self.get_serializer(statement).data)
