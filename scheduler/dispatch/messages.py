"""Reading what a host sends."""

from typing import TypeVar

import msgspec
from django.utils.translation import gettext as _

from batchyard import wire
from scheduler.errors import Refusal
from scheduler.http import nesting

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    version: int


class _AboutAttempt(msgspec.Struct):
    attempt: str


def read(body: bytes, kind: type[T]) -> T:
    nesting.check(body)
    return _decode(body, kind)


def read_versioned(body: bytes, kind: type[T]) -> T:
    """Read a message that names its protocol, which must be the server's."""
    version = read(body, _Versioned).version
    if version < wire.VERSION:
        raise Refusal("wrong_version", _("This agent is too old for the server. Upgrade it."))
    if version > wire.VERSION:
        raise Refusal("wrong_version", _("The server is too old for this agent. Upgrade it."))
    return _decode(body, kind)


def sync_request(body: bytes) -> wire.SyncRequest:
    fields = read_versioned(body, dict[str, msgspec.Raw])
    reports = _decode(fields.pop("reports", b"[]"), list[msgspec.Raw])
    request = _decode(msgspec.json.encode(fields), wire.SyncRequest)
    request.reports = [_report(report) for report in reports]
    return request


def _report(raw: msgspec.Raw) -> wire.Report:
    """One report that cannot be read must not hold back the others, or the host's lease."""
    try:
        return _decode(raw, wire.Report)
    except Refusal as refusal:
        attempt = _decode(raw, _AboutAttempt).attempt
        return wire.Report(attempt, wire.Outcome.HOST_ERROR, detail=refusal.phrase)


def _decode(text: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal("invalid", "%(problem)s", problem=str(error)) from error
