"""Reading what a host sends."""

from typing import TypeVar

import msgspec
from django.utils.translation import gettext as _

from batchyard import relays, wire
from batchyard.blueprints import BuildReport
from batchyard.broadcasts import Progress
from scheduler.errors import Refusal
from scheduler.http import nesting

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    version: int


class _AboutAttempt(msgspec.Struct):
    attempt: str


def enrolment(body: bytes) -> wire.Enrolment:
    _check(body)
    return _decode(body, wire.Enrolment)


def demand_request(body: bytes) -> wire.DemandRequest:
    _check(body)
    return _decode(body, wire.DemandRequest)


def sync_request(body: bytes) -> wire.SyncRequest:
    _check(body)
    fields = _decode(body, dict[str, msgspec.Raw])
    reports = _decode(fields.pop("reports", b"[]"), list[msgspec.Raw])
    request = _decode(msgspec.json.encode(fields), wire.SyncRequest)
    request.reports = [_report(report) for report in reports]
    return request


def checkpoint(body: bytes) -> wire.Checkpoint:
    nesting.check(body)
    return _decode(body, wire.Checkpoint)


def build_report(body: bytes) -> BuildReport:
    nesting.check(body)
    return _decode(body, BuildReport)


def progress(body: bytes) -> Progress:
    nesting.check(body)
    return _decode(body, Progress)


def join(body: bytes) -> relays.Join:
    nesting.check(body)
    return _decode(body, relays.Join)


def relay_report(body: bytes) -> relays.RelayReport:
    nesting.check(body)
    return _decode(body, relays.RelayReport)


def _report(raw: msgspec.Raw) -> wire.Report:
    """One report that cannot be read must not hold back the others, or the host's lease."""
    try:
        return _decode(raw, wire.Report)
    except Refusal as refusal:
        attempt = _decode(raw, _AboutAttempt).attempt
        return wire.Report(attempt, wire.Outcome.HOST_ERROR, detail=refusal.phrase)


def _check(body: bytes) -> None:
    nesting.check(body)
    version = _decode(body, _Versioned).version
    if version < wire.VERSION:
        raise Refusal("wrong_version", _("This agent is too old for the server. Upgrade it."))
    if version > wire.VERSION:
        raise Refusal("wrong_version", _("The server is too old for this agent. Upgrade it."))


def _decode(text: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal("invalid", "%(problem)s", problem=str(error)) from error
