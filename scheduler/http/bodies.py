"""Reading a request's body as it arrives."""

from collections.abc import Iterator

from django.http import HttpRequest
from django.utils.translation import gettext as _

from scheduler.errors import LengthRequired
from scheduler.files.models import BLOCK


def length(request: HttpRequest) -> int:
    """Django reads a chunked body as empty, and quota must be reserved before any is read."""
    if "chunked" in request.headers.get("Transfer-Encoding", "").lower():
        text = _("Send the request with a Content-Length, and not in chunks.")
        raise LengthRequired("length_required", text)
    return int(request.META.get("CONTENT_LENGTH") or 0)


def chunks(request: HttpRequest) -> Iterator[bytes]:
    while chunk := request.read(BLOCK):
        yield chunk
