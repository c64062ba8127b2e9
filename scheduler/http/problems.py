"""Errors as RFC 9457 problems, each with a code that never changes."""

import logging
import sys
from http import HTTPStatus
from typing import Any

from django.core.exceptions import (
    BadRequest,
    RequestDataTooBig,
    SuspiciousOperation,
    TooManyFieldsSent,
    TooManyFilesSent,
)
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import gettext as _
from django.views import defaults
from rest_framework import exceptions, serializers

from scheduler.errors import Faults, NotFound, Refusal, StoreDown, TooLarge
from scheduler.files import disk
from scheduler.http.rates import TooManyRequests
from scheduler.keys import refusals_in

logger = logging.getLogger(__name__)

_APIS = ("/api/", "/dispatch/")


class FaultSerializer(serializers.Serializer):
    code = serializers.CharField()
    field = serializers.CharField()
    detail = serializers.CharField()


class ProblemSerializer(serializers.Serializer):
    """An error. Some codes add fields of their own."""

    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField()
    detail = serializers.CharField()
    errors = FaultSerializer(many=True)  # type: ignore[assignment]


def as_refusal(error: BaseException) -> Refusal | None:
    """The refusal that an exception amounts to, or None if it is a bug."""
    if isinstance(error, Refusal):
        return error
    if outage := _as_outage(error):
        return outage
    if isinstance(error, Http404):
        return _nothing_here()
    if isinstance(error, RequestDataTooBig | TooManyFieldsSent | TooManyFilesSent):
        text = _("The request is too large. Send big files as uploads, and long lists as a table.")
        return TooLarge("too_large", text)
    if isinstance(error, UnreadablePostError):
        return Refusal("incomplete_request", _("The request was cut short. Send it again."))
    if isinstance(error, BadRequest | SuspiciousOperation | MultiPartParserError):
        return Refusal("parse_error", _("The request cannot be read: %(error)s"), error=str(error))
    if isinstance(error, exceptions.ValidationError):
        return Faults(list(refusals_in(error.detail)))
    if isinstance(error, exceptions.APIException):
        refusal = Refusal(str(error.get_codes()), "%(problem)s", problem=str(error.detail))
        refusal.status = error.status_code
        return refusal
    return None


def _nothing_here() -> NotFound:
    return NotFound("not_found", _("There is nothing at this address, or it is not yours."))


def _as_outage(error: BaseException) -> Refusal | None:
    if disk.caused(error):
        return disk.full()
    if isinstance(error, StoreDown):
        logger.error("The store of files failed: %s", error)
        refusal = Refusal("store_down", _("The server cannot reach its files. Try again later."))
        refusal.status = 503
        return refusal
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database failed.", exc_info=error)
        return _failure("database_down", 503)
    return None


def response(refusal: Refusal) -> JsonResponse:
    problem = {name: value for name, value in refusal.values.items() if name.endswith("_bytes")} | {
        "type": "about:blank",
        "title": HTTPStatus(refusal.status).phrase,
        "status": refusal.status,
        "code": refusal.code,
        "detail": str(refusal),
        "errors": [{"code": f.code, "field": f.field, "detail": str(f)} for f in refusal.faults],
    }
    answer = JsonResponse(problem, status=refusal.status, content_type="application/problem+json")
    if isinstance(refusal, TooManyRequests):
        answer["Retry-After"] = refusal.retry_after
    return answer


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Django's ``handler404``, for an address that matches no route."""
    if not request.path.startswith(_APIS):
        return defaults.page_not_found(request, exception)
    return response(_nothing_here())


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's ``handler500``, so that a program gets a problem even from a bug."""
    if not request.path.startswith(_APIS):
        return defaults.server_error(request)
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        return response(_failure("database_down", 503))
    return response(_failure("server_error", 500))


def _failure(code: str, status: int) -> Refusal:
    refusal = Refusal(code, _("The server failed. Try again, or tell an admin."))
    refusal.status = status
    return refusal


def handle(error: Exception, context: dict[str, Any]) -> JsonResponse | None:
    """Django REST framework's exception handler."""
    if not (refusal := as_refusal(error)):
        return None
    answer = response(refusal)
    if challenge := getattr(error, "auth_header", None):
        answer["WWW-Authenticate"] = challenge
    return answer
