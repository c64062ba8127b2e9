"""Submitting batches, and acting on them."""

from collections.abc import Callable

from django.db.models import Prefetch, QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers as s
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.batches import control, deleting, spec, submitting
from scheduler.batches.models import Batch, BatchEvent, BatchState, Sharing
from scheduler.keys import Keys
from scheduler.rounds import reconnecting
from submit_api import pagination, parsing
from submit_api.serializers import batches as serializers
from submit_api.views.base import BatchView, Receiving


class BatchQuery(s.Serializer):
    state = s.ChoiceField(BatchState.choices, required=False)
    shared = s.BooleanField(default=False, help_text="Others' batches, shared with you.")


class BatchList(Receiving, ListAPIView):
    queryset = Batch.objects.none()
    serializer_class = serializers.BatchSerializer

    def get_queryset(self) -> QuerySet[Batch]:
        query = self.query(BatchQuery)
        if query.pop("shared"):
            batches = Batch.objects.shared_with(self.submitter)
        else:
            batches = Batch.objects.owned_by(self.submitter)
        sharings = Prefetch("sharings", Sharing.objects.select_related("group"))
        return batches.filter(**query).prefetch_related(sharings)

    @extend_schema(parameters=[BatchQuery])
    def get(self, request: Request) -> Response:
        """Your batches, newest first."""
        return self.list(request)

    @extend_schema(
        request=spec.Submission,
        parameters=[OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER)],
        responses={201: serializers.BatchSerializer},
    )
    def post(self, request: Request) -> Response:
        """Submit a batch. A request with the key of an earlier one gets the earlier batch."""
        key, intake = parsing.idempotency_key(request), self.reception.intake
        if not (batch := submitting.earlier(self.submitter, key)):
            batch = submitting.submit(intake, self.submission(), idempotency_key=key)
        elif batch.in_rounds:
            batch = reconnecting.reconnect(batch, intake, self.submission())
        location = request.build_absolute_uri(f"{batch.pk}/")
        return Response(self.get_serializer(batch).data, 201, headers={"Location": location})


class Preview(Receiving):
    @extend_schema(request=spec.Submission, responses=serializers.PreviewSerializer)
    def post(self, request: Request) -> Response:
        """What submitting the same body would do. Nothing is stored."""
        preview = submitting.preview(self.reception.intake, self.submission())
        return Response(serializers.PreviewSerializer(preview).data)


class BatchDetail(BatchView):
    serializer_class = serializers.BatchSerializer

    def get(self, request: Request, id: int) -> Response:
        return Response(self.get_serializer(self.batch).data)

    def delete(self, request: Request, id: int) -> Response:
        """Delete the batch, in any state, and free its files."""
        deleting.delete(self.batch)
        return Response(status=204)


class BatchAction(BatchView):
    serializer_class = serializers.BatchSerializer
    act: Callable[..., object] = control.pause

    @extend_schema(request=None)
    def post(self, request: Request, id: int) -> Response:
        self.act(self.batch, actor=self.submitter)
        return Response(self.get_serializer(self.batch).data)


class Retry(BatchView):
    serializer_class = serializers.BatchSerializer

    @extend_schema(request=spec.Retry)
    def post(self, request: Request, id: int) -> Response:
        """Run the failed and held jobs again, or those of one cause, with any new limits."""
        given = spec.Retry.read(parsing.body(request))
        control.retry(self.batch, actor=self.submitter, **given)
        return Response(self.get_serializer(self.batch).data)


class EventList(BatchView, ListAPIView):
    """The batch's history, oldest first."""

    queryset = BatchEvent.objects.none()
    serializer_class = serializers.EventSerializer
    pagination_class = pagination.OldestFirst

    def get_queryset(self) -> QuerySet[BatchEvent]:
        return self.batch.events.select_related("actor").defer("traceback")


class KeepSerializer(Keys):
    keep = s.BooleanField(default=True)


class Keep(BatchView):
    serializer_class = serializers.BatchSerializer

    @extend_schema(request=KeepSerializer)
    def post(self, request: Request, id: int) -> Response:
        """Exempt the batch from expiry, or let it expire again."""
        control.keep(self.batch, KeepSerializer.read(parsing.body(request))["keep"])
        return Response(self.get_serializer(self.batch).data)
