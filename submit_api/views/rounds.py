"""Adding rounds to an open batch."""

import json
from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.errors import Refusal
from scheduler.rounds import adding
from scheduler.rounds.keys import RoundKeys
from scheduler.rounds.models import Round
from submit_api import pagination, parsing
from submit_api.serializers import rounds as serializers
from submit_api.views.base import BatchView, Receiving


class ReceivingRound(Receiving, BatchView):
    owner_only = True  # The files are charged to the owner, and the jobs run in their name.

    def round(self) -> Any:
        data = self.submission()
        if not (isinstance(data, dict) and "items" in data):
            return data
        if isinstance(self.request.data, QueryDict):
            raise Refusal("invalid", _("Send a map as JSON, and not as a form."), field="items")
        # A parameter such as 0.10 is read as text, to stay as typed. An item is a number.
        values = json.loads(self.request.body)
        return data | {key: values.get(key) for key in ("items", "shared")}


class RoundList(ReceivingRound, ListAPIView):
    queryset = Round.objects.none()
    serializer_class = serializers.RoundSerializer
    pagination_class = pagination.OldestFirst

    def get_queryset(self) -> QuerySet[Round]:
        return self.batch.rounds.all()

    def get(self, request: Request, id: int) -> Response:
        """The batch's rounds, oldest first."""
        return self.list(request)

    @extend_schema(
        request=RoundKeys,
        parameters=[OpenApiParameter("Idempotency-Key", str, OpenApiParameter.HEADER)],
        responses={201: serializers.RoundSerializer},
    )
    def post(self, request: Request, id: int) -> Response:
        """Add a round. A request with the number or the key of an earlier one gets that round."""
        key = parsing.idempotency_key(request)
        made = adding.earlier(self.batch, key) or adding.add(
            self.batch, self.reception.intake, self.round(), idempotency_key=key
        )
        return Response(self.get_serializer(made).data, 201)


class RoundPreview(ReceivingRound):
    @extend_schema(request=RoundKeys, responses=serializers.RoundPreviewSerializer)
    def post(self, request: Request, id: int) -> Response:
        """What adding the same round would do. Nothing is stored."""
        preview = adding.preview(self.batch, self.reception.intake, self.round())
        return Response(serializers.RoundPreviewSerializer(preview).data)
