"""The times of an open batch's rounds, and its forecast."""

from django.db.models import QuerySet
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler import keys
from scheduler.batches.spec import RoundsField
from scheduler.rounds.models import Round
from scheduler.timing import keeping, report
from submit_api import pagination, parsing
from submit_api.serializers.timing import RoundTimeSerializer, TimingSerializer
from submit_api.views.base import BatchView


class TimingQuery(s.Serializer):
    rounds = RoundsField(required=False, help_text="Forecast so many in all.")


class ExpectationSerializer(keys.Keys):
    rounds = RoundsField(required=False, allow_null=True, help_text="In all. Null if unknown.")


class Timing(BatchView):
    serializer_class = TimingSerializer

    @extend_schema(parameters=[TimingQuery])
    def get(self, request: Request, id: int) -> Response:
        """Where the time of an open batch went, and what the model expects of further rounds."""
        return self._report(self.query(TimingQuery).get("rounds"))

    @extend_schema(request=ExpectationSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Say how many rounds there will be, which gives the batch an `eta`."""
        report.expect(self.batch, ExpectationSerializer.read(parsing.body(request)).get("rounds"))
        return self._report()

    def _report(self, rounds: int | None = None) -> Response:
        return Response(self.get_serializer(report.Report(self.batch, timezone.now(), rounds)).data)


class RoundTimeList(BatchView):
    queryset: QuerySet[Round] = Round.objects.none()
    serializer_class = RoundTimeSerializer
    pagination_class = pagination.OldestFirst

    @extend_schema(responses=RoundTimeSerializer(many=True))
    def get(self, request: Request, id: int) -> Response:
        """Each round's times, oldest first."""
        times = keeping.read(self.batch)
        rounds = times.up_to_date(list(self.paginate_queryset(self.batch.rounds.all()) or ()))
        return self.get_paginated_response(self.get_serializer(rounds, many=True).data)
