"""The routes under ``/dispatch/v1/``. `batchyard.wire` describes their messages."""

from typing import Any, ClassVar, cast

import msgspec
from django.contrib.auth.models import AnonymousUser
from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.views import APIView

from batchyard import wire
from scheduler.credentials import digest_of
from scheduler.dispatch import checkpointing, direct, messages, news, queries, syncing, transfers
from scheduler.files.models import Content
from scheduler.hosts import enrolling
from scheduler.hosts.models import EnrolmentToken, Host, Standing
from scheduler.http import bodies, downloads, rates
from scheduler.http.bearer import BearerAuthentication
from scheduler.http.schema import WireSchema


class EnrolmentAuthentication(BearerAuthentication):
    scheme_name = "enrolmentToken"
    refusal = _("The enrolment token is unknown or revoked. Get one from “Add a host”.")

    def identify(self, secret: str) -> tuple[AnonymousUser, EnrolmentToken] | None:
        token = EnrolmentToken.matching(secret).exclude(owner__is_active=False).first()
        return (AnonymousUser(), token) if token else None


class HostAuthentication(BearerAuthentication):
    scheme_name = "hostCredential"
    refusal = _("This host's credential is unknown or revoked. Enrol it again.")

    def identify(self, secret: str) -> tuple[AnonymousUser, Host] | None:
        host = next(iter(queries.host_with(digest_of(secret))), None)
        if host and host.standing == Standing.BANNED:
            raise enrolling.ban_notice()
        return (AnonymousUser(), host) if host else None


class HasCredential(BasePermission):
    def has_permission(self, request: Request, view: APIView) -> bool:
        return request.auth is not None


class HostView(APIView):
    authentication_classes: Any = [HostAuthentication]
    permission_classes = [HasCredential]
    schema = WireSchema()
    takes: ClassVar[type]
    gives: ClassVar[type]

    @property
    def host(self) -> Host:
        return cast(Host, self.request.auth)

    @property
    def body(self) -> bytes:
        bodies.length(self.request)
        return self.request.body

    def query(self, kind: type[serializers.Serializer]) -> dict[str, Any]:
        query = kind(data=self.request.query_params)
        query.is_valid(raise_exception=True)
        return query.validated_data


def answer(message: msgspec.Struct) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(message), content_type="application/json")


class Enrol(HostView):
    """Join the token's pool."""

    authentication_classes = [EnrolmentAuthentication]
    takes, gives = wire.Enrolment, wire.Enrolled

    def post(self, request: Request) -> HttpResponse:
        token = cast(EnrolmentToken, request.auth)
        machine = messages.read_versioned(self.body, wire.Enrolment).machine
        host, credential = enrolling.enrol(token, machine)
        return answer(wire.Enrolled(host.pk, credential, host.pool))


class Sync(HostView):
    """Report attempts that have ended, and take new ones."""

    takes, gives = wire.SyncRequest, wire.SyncReply

    def post(self, request: Request) -> HttpResponse:
        message, is_local = messages.sync_request(self.body), _is_local(request)
        return answer(syncing.sync(self.host, message, timezone.now(), is_local=is_local))


def _is_local(request: Request) -> bool:
    """A proxy on the server's machine calls over loopback too, but says for whom."""
    is_relayed = any(name in request.headers for name in ("X-Forwarded-For", "Forwarded"))
    address = request.META.get("REMOTE_ADDR", "").removeprefix("::ffff:")
    return not is_relayed and (address == "::1" or address.startswith("127."))


class WaitQuery(serializers.Serializer):
    news = serializers.IntegerField()
    timeout = serializers.FloatField(min_value=0, default=20)


class Wait(HostView):
    """Wait until there is a reason to sync."""

    gives = wire.News

    @extend_schema(parameters=[WaitQuery])
    def get(self, request: Request) -> HttpResponse:
        query = self.query(WaitQuery)
        return answer(news.wait(query["news"], query["timeout"]))


class InputQuery(serializers.Serializer):
    direct = serializers.BooleanField(
        default=False,
        help_text="Allow a redirect to a signed address, which must not be sent the credential.",
    )


class Download(HostView):
    weight = rates.TRANSFER

    def send(self, content: Content) -> HttpResponseBase:
        if self.query(InputQuery)["direct"] and (address := direct.address_of(content)):
            headers = {"Location": address, "Cache-Control": "no-store"}
            return HttpResponse(status=307, headers=headers)
        return downloads.content(self.request, content, content.sha256)


class Input(Download):
    """An input of one of this host's attempts. Range is honoured."""

    @extend_schema(
        parameters=[InputQuery], responses={(200, downloads.BYTES): OpenApiTypes.BINARY, 307: None}
    )
    def get(self, request: Request, attempt: str, sha256: str) -> HttpResponseBase:
        return self.send(transfers.input_of(self.host, attempt, sha256))


class OutputQuery(serializers.Serializer):
    kind = serializers.ChoiceField([kind.value for kind in wire.FileKind])
    name = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    executable = serializers.BooleanField(default=False)

    def validate_kind(self, kind: str) -> wire.FileKind:
        return wire.FileKind(kind)


class OutputUpload(HostView):
    """An output, a log or a checkpoint file that is not to ride in its message."""

    weight = rates.TRANSFER

    @extend_schema(
        parameters=[OutputQuery],
        request={downloads.BYTES: OpenApiTypes.BINARY},
        responses={204: None},
    )
    def put(self, request: Request, attempt: str, sha256: str) -> HttpResponse:
        given = self.query(OutputQuery)
        file = wire.OutputFile(sha256=sha256, size=bodies.length(request), **given)
        is_checkpoint = file.kind == wire.FileKind.CHECKPOINT
        receive = checkpointing.receive if is_checkpoint else transfers.receive
        receive(self.host, attempt, file, bodies.chunks(request._request))
        return HttpResponse(status=204)


class Checkpoint(HostView):
    """Replace the checkpoint of a running attempt's job.

    The code of a 409 is `missing_file`, `not_running`, or `stale_checkpoint`.
    """

    takes = wire.Checkpoint
    weight = rates.TRANSFER

    @extend_schema(responses={204: None})
    def post(self, request: Request, attempt: str) -> HttpResponse:
        own = transfers.attempt_of(self.host, attempt)
        checkpointing.save(own, messages.read(self.body, wire.Checkpoint).files)
        return HttpResponse(status=204)


class TransferQuery(OutputQuery):
    size = serializers.IntegerField(min_value=0, default=0)


class OutputTransfer(HostView):
    """Ask how to go on with sending a big output or log straight to the site's S3."""

    gives = wire.Transfer
    weight = rates.TRANSFER

    @extend_schema(parameters=[TransferQuery])
    def post(self, request: Request, attempt: str, sha256: str) -> HttpResponse:
        file = wire.OutputFile(sha256=sha256, **self.query(TransferQuery))
        return answer(direct.next_step(self.host, attempt, file))
