"""The routes under ``/dispatch/v1/broadcasts/``. `batchyard.broadcasts` has their messages."""

from django.http import HttpResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from batchyard import broadcasts
from scheduler.broadcasts import contents, copies
from scheduler.dispatch import messages, news, pacing
from scheduler.dispatch.views import Download, HostView, InputQuery, answer
from scheduler.files.uploads import MAX_BYTES
from scheduler.http import downloads, rates

_BYTES = {(200, downloads.BYTES): OpenApiTypes.BINARY}


class BroadcastList(HostView):
    """The broadcasts that this host has yet to fetch."""

    gives = broadcasts.WantedFiles

    @extend_schema(operation_id="broadcasts_list")
    def get(self, request: Request) -> HttpResponse:
        return answer(copies.to_fetch(self.host))


class BroadcastDetail(HostView):
    """How much the server has of one, and its hash once it is whole."""

    gives = broadcasts.WantedFile

    def get(self, request: Request, id: int) -> HttpResponse:
        return answer(contents.described(copies.broadcast_for(self.host, id)))


class File(Download):
    """The whole file. Range is honoured."""

    @extend_schema(parameters=[InputQuery], responses={**_BYTES, 307: None})
    def get(self, request: Request, id: int) -> HttpResponseBase:
        return self.send(contents.file_of(copies.broadcast_for(self.host, id)))


class StreamQuery(serializers.Serializer):
    offset = serializers.IntegerField(min_value=0, max_value=MAX_BYTES, default=0)


class Stream(HostView):
    """Some of the bytes that have arrived from an offset on, or none if there are none yet."""

    weight = rates.TRANSFER

    @extend_schema(parameters=[StreamQuery], responses=_BYTES)
    def get(self, request: Request, id: int) -> HttpResponseBase:
        broadcast = copies.broadcast_for(self.host, id)
        chunks = contents.stretch(broadcast, self.query(StreamQuery)["offset"])
        return downloads.stream(request, chunks, f"stream-{id}", downloads.BYTES)


class Progress(HostView):
    """Say how far this host's copy has got."""

    takes, gives = broadcasts.Progress, broadcasts.Noted

    def post(self, request: Request, id: int) -> HttpResponse:
        broadcast = copies.broadcast_for(self.host, id)
        copies.note(self.host, broadcast, messages.read(self.body, broadcasts.Progress))
        return answer(broadcasts.Noted(pacing.poll_pause(news.current())))
