"""Refusing deep JSON before a parser recurses into it, at the speed of a few copies."""

from django.utils.translation import gettext as _

from scheduler.errors import TooLarge
from scheduler.formats.limits import JSON_DEPTH

_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))
_PLAINLY_TOO_DEEP = b"[" * (JSON_DEPTH + 1)


def check(json: bytes) -> None:
    brackets = _brackets(json)
    for _level in range(JSON_DEPTH):
        if b"[]" not in brackets or _PLAINLY_TOO_DEEP in brackets:
            break
        brackets = brackets.replace(b"[]", b"")  # Each pass takes the innermost.
    if b"[]" in brackets or brackets.count(b"[") > JSON_DEPTH:
        text = _("The JSON nests more than %(limit)d levels deep. Send that value as a file.")
        raise TooLarge("nested_too_deep", text, limit=JSON_DEPTH)


def _brackets(json: bytes) -> bytes:
    """Those that are outside strings."""
    if b"\\" in json:
        json = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = json.translate(_AS_SQUARE, _ALL_BUT_MARKS).replace(b'""', b"")
    return b"".join(marks.split(b'"')[::2])
