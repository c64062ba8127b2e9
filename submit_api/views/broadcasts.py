"""Putting files on a pool's hosts ahead of time."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from scheduler.broadcasts import sending
from scheduler.broadcasts.models import Broadcast, Copy
from scheduler.relays import reading
from submit_api import pagination, parsing
from submit_api.serializers import broadcasts as serializers
from submit_api.serializers.relays import RelaysSerializer
from submit_api.views.base import SubmitterView


class _Broadcasts(SubmitterView):
    queryset: QuerySet[Any] = Broadcast.objects.none()
    serializer_class: type[s.Serializer] = serializers.BroadcastSerializer
    lookup_field = "id"

    def get_queryset(self) -> QuerySet[Broadcast]:
        return sending.owned_by(self.submitter)


class BroadcastList(_Broadcasts, ListAPIView):
    pagination_class = pagination.NewestFirst

    def get(self, request: Request) -> Response:
        """Your broadcasts, newest first."""
        return self.list(request)

    @extend_schema(request=sending.BroadcastKeys, responses={201: serializers.BroadcastSerializer})
    def post(self, request: Request) -> Response:
        """Have the hosts of a pool fetch a file of yours, or a stream that you send to `upload`.

        The code of a 409 is `missing_file` if the file must be uploaded first.
        """
        broadcast = sending.start(self.submitter, parsing.body(request), timezone.now())
        return Response(self.get_serializer(broadcast).data, 201)


class BroadcastDetail(_Broadcasts):
    def get(self, request: Request, id: int) -> Response:
        return Response(self.get_serializer(self.get_object()).data)

    def delete(self, request: Request, id: int) -> Response:
        """Stop it, and free its file unless something else holds that."""
        sending.end(self.get_object())
        return Response(status=204)


class Relays(_Broadcasts):
    serializer_class = RelaysSerializer

    def get(self, request: Request, id: int) -> Response:
        """How it has passed from host to host, and the peers that failed."""
        return Response(
            self.get_serializer({"files": reading.of_broadcast(self.get_object())}).data
        )


class CopyList(SubmitterView, ListAPIView):
    """How far each host has got with it."""

    queryset = Copy.objects.none()
    serializer_class = serializers.CopySerializer
    pagination_class = pagination.OldestFirst

    def get_queryset(self) -> QuerySet[Copy]:
        broadcast = get_object_or_404(sending.owned_by(self.submitter), pk=self.kwargs["id"])
        return broadcast.copies.select_related("host")
