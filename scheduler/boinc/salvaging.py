"""Making XML of a scheduler request, into which the client pastes what jobs wrote, unescaped.

A job's stderr may hold anything, its own terminator included. So the logs are taken to run from
the first ``<stderr_out>`` to the last ``</stderr_out>``, and are only parted where the text between
two of them is, to the letter, the end of one result and the start of the next. That text is well
formed whoever wrote it, and can hold nothing but results.
"""

import re

LOG = "LOG"
"""The element that takes a log's place. What lies between two logs is all in lower case."""

_OPEN, _CLOSE = b"<stderr_out>", b"</stderr_out>"


def _field(group: str) -> str:
    name = rf"(?!stderr_out\b)(?P<{group}>[a-z][a-z0-9_]{{0,40}}+)"
    return rf"\s*+<{name}(?:/>|>[^<>]*+</(?P={group})>)"


def _fields(group: str) -> str:
    file = rf"\s*+<file_info>(?>{_field(group + '_file')})*\s*+</file_info>"
    return rf"(?>(?:{file}|{_field(group)})*)"


_BETWEEN_LOGS = re.compile(
    rf"</stderr_out>(?P<between>{_fields('last')}"
    rf"(?>(?:\s*+</result>\s*+<result>{_fields('next')})+)\s*+)<stderr_out>".encode()
)
_WRAPPING = re.compile(rb"\s*+(?:<core_client_version>[^<]*+</core_client_version>\s*+)?")
_HIGH_BYTE = re.compile(rb"&#(12[89]|1[3-9]\d|2[0-4]\d|25[0-5]);")
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)")


def without_logs(body: bytes) -> tuple[bytes, list[bytes]]:
    """The request with each log's number in its place, and the logs."""
    before, logs, after = cut(body, _OPEN, _CLOSE)
    if logs is None:
        return body, []
    logs += _CLOSE
    found: list[bytes] = []
    pieces, start = [before], 0
    for joint in _BETWEEN_LOGS.finditer(logs):
        pieces += [_mark(len(found)), joint["between"]]
        found.append(logs[start : joint.start()])
        start = joint.end()
    pieces += [_mark(len(found)), after]
    found.append(logs[start : -len(_CLOSE)])
    return b"".join(pieces), [_unwrapped(log) for log in found]


def without_trickles(body: bytes) -> bytes:
    """Programs on BOINC's API can send messages, which are not escaped either. None is read."""
    before, trickles, after = cut(body, b"<msg_from_host>", b"</msg_from_host>")
    return body if trickles is None else before + b"<msg_from_host/>" + after


def as_text(body: bytes) -> str:
    """The names of hosts and GPUs come as they are, in any encoding."""
    return _BARE_AMPERSAND.sub(b"&amp;", _with_high_bytes(body)).decode(errors="replace")


def cut(body: bytes, opening: bytes, closing: bytes) -> tuple[bytes, bytes | None, bytes]:
    """What comes before the first opening, between it and the last closing, and after that."""
    before, _opening, rest = body.partition(opening)
    inside, closed, after = rest.rpartition(closing)
    return (before, inside, after) if closed else (body, None, b"")


def _unwrapped(log: bytes) -> bytes:
    log = _WRAPPING.sub(b"", log, count=1)
    if log.startswith(b"<![CDATA["):
        log = log.removeprefix(b"<![CDATA[").removeprefix(b"\n").rstrip().removesuffix(b"]]>")
    return _with_high_bytes(log)


def _with_high_bytes(text: bytes) -> bytes:
    return _HIGH_BYTE.sub(lambda escape: bytes([int(escape[1])]), text)


def _mark(number: int) -> bytes:
    return f"<{LOG}>{number}</{LOG}>".encode()
