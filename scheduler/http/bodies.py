"""Reading a request's body as it arrives."""

from collections.abc import Iterator

from django.http import HttpRequest
from django.utils.translation import gettext as _

from scheduler.errors import LengthRequired, Refusal
from scheduler.files.models import BLOCK


def length(request: HttpRequest) -> int:
    """Django reads a chunked body as empty, and quota must be reserved before any is read."""
    if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
        text = _("Send the request with a Content-Length, and not in chunks.")
        raise LengthRequired("length_required", text)
    return byte_count(request, "Content-Length") if request.META.get("CONTENT_LENGTH") else 0


def byte_count(request: HttpRequest, header: str) -> int:
    value = str(request.headers.get(header, ""))
    if not (value.isascii() and value.isdecimal() and len(value) < 20):
        text = _("The header %(header)s must be a number of bytes.")
        raise Refusal("invalid", text, header=header)
    return int(value)


def chunks(request: HttpRequest) -> Iterator[bytes]:
    while chunk := request.read(BLOCK):
        yield chunk
