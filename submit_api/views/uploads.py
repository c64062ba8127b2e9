"""tus 1.0, with its creation, expiration and termination extensions."""

import base64
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.http import http_date
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import UnsupportedMediaType
from rest_framework.request import Request

from scheduler.errors import Refusal
from scheduler.files import uploads
from scheduler.files.models import Upload
from scheduler.http import bodies, rates
from submit_api import parsing
from submit_api.views.base import SubmitterView

VERSION = "1.0.0"
BYTES = "application/offset+octet-stream"


def _header(name: str, kind: type = int, *, required: bool = True) -> OpenApiParameter:
    return OpenApiParameter(name, kind, OpenApiParameter.HEADER, required=required)


_RESUMABLE = _header("Tus-Resumable", str)


class WrongVersion(Refusal):
    status = 412


class TusView(SubmitterView):
    weight = rates.TRANSFER

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.method = request.headers.get("X-HTTP-Method-Override", request.method or "").upper()
        return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.method != "OPTIONS" and request.headers.get("Tus-Resumable") != VERSION:
            raise WrongVersion("wrong_version", _("Send the header “Tus-Resumable: 1.0.0”."))

    @property
    def default_response_headers(self) -> dict[str, str]:
        tus = {"Tus-Resumable": VERSION, "Tus-Version": VERSION, "Cache-Control": "no-store"}
        return super().default_response_headers | tus

    def options(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        headers = {
            "Tus-Extension": "creation,expiration,termination",
            "Tus-Max-Size": uploads.MAX_BYTES,
        }
        return HttpResponse(status=204, headers=headers)


def _metadata(header: str) -> dict[str, str]:
    pairs = (pair.strip().partition(" ") for pair in header.split(","))
    try:
        if not (header.isascii() and header.isprintable()):  # It is sent back as a header.
            raise ValueError
        values = {key: base64.b64decode(value, validate=True) for key, _space, value in pairs}
    except ValueError as error:
        raise Refusal("invalid", _("The values of Upload-Metadata must be base64.")) from error
    return {key: value.decode(errors="replace") for key, value in values.items()}


def _state(upload: Upload, offset: int) -> dict[str, Any]:
    return {
        "Upload-Offset": offset,
        **({"Upload-Defer-Length": 1} if upload.open_ended else {"Upload-Length": upload.length}),
        "Upload-Expires": http_date(upload.expires_at.timestamp()),
    }


class UploadList(TusView):
    @extend_schema(
        request=None,
        parameters=[
            _RESUMABLE,
            _header("Upload-Length"),
            _header("Upload-Metadata", str, required=False),
            _header("Idempotency-Key", str, required=False),
        ],
        responses={201: None},
    )
    def post(self, request: Request) -> HttpResponse:
        """Reserve quota for an upload. Its address is in ``Location``."""
        header = request.headers.get("Upload-Metadata", "")
        metadata = _metadata(header)
        upload = uploads.create(
            self.submitter,
            bodies.byte_count(request, "Upload-Length"),
            name=metadata.get("filename", ""),
            sha256=metadata.get("sha256", ""),
            metadata=header,
            idempotency_key=parsing.idempotency_key(request),
        )
        location = request.build_absolute_uri(reverse("api:upload", args=[upload.pk]))
        return HttpResponse(status=201, headers={"Location": location} | _state(upload, 0))


class UploadDetail(TusView):
    def get_object(self) -> Upload:
        return get_object_or_404(self.submitter.uploads, pk=self.kwargs["id"])

    @extend_schema(parameters=[_RESUMABLE], responses={200: None})
    def head(self, request: Request, id: UUID) -> HttpResponse:
        """How much has arrived, in ``Upload-Offset``."""
        upload = self.get_object()
        metadata = {"Upload-Metadata": upload.metadata} if upload.metadata else {}
        return HttpResponse(headers=_state(upload, uploads.offset(upload)) | metadata)

    @extend_schema(
        request={BYTES: OpenApiTypes.BINARY},
        parameters=[_RESUMABLE, _header("Upload-Offset"), _header("Upload-Length", required=False)],
        responses={204: None},
    )
    def patch(self, request: Request, id: UUID) -> HttpResponse:
        """Add bytes at ``Upload-Offset``. ``Upload-Length`` ends the stream of a broadcast."""
        upload = self.get_object()
        if request._request.content_type != BYTES:
            raise UnsupportedMediaType(request.content_type)
        start, length = bodies.byte_count(request, "Upload-Offset"), bodies.length(request)
        offset = uploads.append(upload, start, length, bodies.chunks(request._request))
        if upload.open_ended and "Upload-Length" in request.headers:
            offset = uploads.end(upload, bodies.byte_count(request, "Upload-Length"))
        return HttpResponse(status=204, headers=_state(upload, offset))

    @extend_schema(parameters=[_RESUMABLE], responses={204: None})
    def delete(self, request: Request, id: UUID) -> HttpResponse:
        """End the upload and free its quota."""
        uploads.terminate(self.get_object())
        return HttpResponse(status=204)
