"""The envelope of a reply. Its root is the operation's name, and its status 200 even for errors."""

from collections.abc import Iterable, Iterator

from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from scheduler.database.sets import release_connection
from scheduler.errors import Refusal
from scheduler.formats.xml import Markup, tag

CONTENT_TYPE = "text/xml; charset=utf-8"
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
SUCCESS = [tag("success", 1)]
MESSAGE_BYTES = 255
"""What BOINC's C++ client has room for."""

_BOINCS_WORDS = {
    "no_key": "no authenticator",
    "bad_key": "bad authenticator",
    "not_approved": "no submit access",
    "scripts_not_allowed": "no submit access",
    "unknown_app": "app not found",
    "no_batch": "no such batch",
    "no_job": "no such job",
    "not_empty": "batch not in init state",
    "bad_filename": "bad filename",
    "bad_command": "bad command",
}
"""Scripts may look for these, so they open the message, in English."""


def success(operation: str, children: Iterable[Markup]) -> HttpResponseBase:
    if isinstance(children, list):
        return HttpResponse(DECLARATION + tag(operation, *children), CONTENT_TYPE)
    return StreamingHttpResponse(_streamed(operation, children), CONTENT_TYPE)


def _streamed(operation: str, children: Iterable[Markup]) -> Iterator[str]:
    yield f"{DECLARATION}<{operation}>"
    for child in children:
        release_connection()
        yield child
    yield f"</{operation}>\n"


def message(refusal: Refusal) -> str:
    return ": ".join(filter(None, [_BOINCS_WORDS.get(refusal.code), str(refusal)]))


def failure(operation: str, refusal: Refusal) -> HttpResponseBase:
    whole = message(refusal)
    start = whole.encode(errors="replace")[:MESSAGE_BYTES].decode(errors="ignore")
    rest = {"error_code": refusal.code, "error_detail": whole if whole != start else None}
    error = tag("error", error_num=-1, error_msg=start, **rest)
    return HttpResponse(DECLARATION + (tag(operation, error) if operation else error), CONTENT_TYPE)
