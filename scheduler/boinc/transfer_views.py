"""The routes by which a BOINC client fetches an attempt's files, and sends its outputs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase, UnreadablePostError
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from scheduler.boinc import launcher, tickets
from scheduler.boinc.uploads import Slot
from scheduler.dispatch import assignments, transfers
from scheduler.errors import Conflict, DiskFull, Forbidden, NotFound, Refusal
from scheduler.files.models import Content
from scheduler.formats.xml import tag
from scheduler.hosts.models import Host
from scheduler.http import downloads, problems, rates
from scheduler.site.models import SiteSettings

STORED, TRY_LATER, GIVE_UP = 0, 1, -1
MORE_THAN_ANY_FILE = 2**53
"""Told that the server holds this much, a client takes its file for sent."""

_HEAD_LINES = 40
_READ_BYTES = 64 * 1024
_UNWANTED_READS = 256


def _caller(request: HttpRequest) -> tuple[Host, str]:
    if not (key := tickets.key_in(request.GET.get("ticket", ""))):
        raise Forbidden("forbidden", _("This host has no running attempt with that file."))
    if not (host := tickets.holder(key)):
        raise transfers.not_yours()
    rates.admit(host, rates.TRANSFER)
    return host, key


@login_not_required
@require_safe
def download(request: HttpRequest, sha256: str) -> HttpResponseBase:
    try:
        content = _content(*_caller(request), sha256)
    except rates.TooManyRequests as refusal:  # On a 429 the client would give up the job.
        return HttpResponse(status=503, headers={"Retry-After": refusal.retry_after})
    except Refusal:
        return problems.response(transfers.not_yours())
    # Never a redirect to S3: unlike our agent, a client that cannot reach it would not come back.
    return downloads.content(request, content, sha256)


def _content(host: Host, key: str, sha256: str) -> Content:
    if sha256 == launcher.script().sha256:
        return launcher.script()
    with suppress(NotFound):
        return transfers.input_of(host, key, sha256)
    # A client keeps one address for a file that jobs share, and that job may have been cancelled.
    site = SiteSettings.load()
    for attempt in transfers.running_on(host).iterator(100):
        [job] = assignments.describe([attempt], site, timezone.now())
        if any(file.sha256 == sha256 for file in job.files):
            return transfers.input_of(host, job.attempt, sha256)
        if (orders := launcher.unstored(launcher.orders(job).encode())).sha256 == sha256:
            return orders
    raise transfers.not_yours()


@login_not_required
@csrf_exempt
@require_POST
def upload(request: HttpRequest, slot: int) -> HttpResponse:
    head, body = _head(request), _body(request)
    asks_size = b"<get_file_size>" in head
    try:
        place = Slot(*_caller(request), slot)
        if asks_size:
            return _reply(STORED, file_size=place.held())
        size, offset = (int(_field(head, name, rb"\d{1,18}")) for name in ("nbytes", "offset"))
        place.receive(size, _field(head, "md5_cksum", rb"[0-9a-f]{32}"), offset, body)
        reply = _reply(STORED)
    except NotFound:
        reply = _reply(STORED, file_size=MORE_THAN_ANY_FILE if asks_size else None)
    except (Conflict, DiskFull, rates.TooManyRequests) as refusal:
        reply = _reply(TRY_LATER, message=str(refusal))
    except Refusal as refusal:
        reply = _reply(GIVE_UP, message=str(refusal))
    for _chunk in islice(body, _UNWANTED_READS):  # A client that is cut off reads no answer.
        pass
    return reply


def _head(request: HttpRequest) -> bytes:
    """What comes before the file's bytes. It is not XML, since its elements are never closed."""
    lines: list[bytes] = []
    with suppress(UnreadablePostError):
        while len(lines) < _HEAD_LINES and (line := request.readline(1024)).strip() != b"<data>":
            lines.append(line)
    return b"".join(lines)


def _body(request: HttpRequest) -> Iterator[bytes]:
    with suppress(UnreadablePostError):
        while chunk := request.read(_READ_BYTES):
            yield chunk


def _field(head: bytes, name: str, form: bytes) -> str:
    if not (match := re.search(b"<%b>(%b)(?:\\.0*)?</" % (name.encode(), form), head)):
        raise Refusal("invalid", _("The upload is damaged or cut short."))
    return match[1].decode()


def _reply(status: int, **fields: object) -> HttpResponse:
    return HttpResponse(tag("data_server_reply", status=status, **fields), content_type="text/xml")
