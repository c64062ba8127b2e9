"""Reasons are stored as a code with values, and worded in the reader's language when shown."""

from datetime import datetime
from typing import Any

from django.utils import formats, timezone

from batchyard.units import format_size
from scheduler.reason_texts import TEXTS

Reason = dict[str, Any]


def storable(text: str, limit: int = 2000) -> str:
    """Text from a host or a hook, cut short and rid of what PostgreSQL cannot store."""
    return text[:limit].replace("\0", "\ufffd").encode(errors="replace").decode()


def because(code: str, **values: Any) -> Reason:
    if code not in TEXTS:
        raise KeyError(code)
    return {"code": code} | {k: storable(v) if isinstance(v, str) else v for k, v in values.items()}


def _shown(name: str, value: Any) -> Any:
    if name.endswith("_at"):
        moment = timezone.localtime(datetime.fromisoformat(value))
        return f"{formats.date_format(moment, 'DATETIME_FORMAT')} {moment:%Z}"
    return format_size(value) if name.endswith("_bytes") else value


def in_words(reason: Reason | None) -> str:
    if not reason:
        return ""
    values = {name: _shown(name, value) for name, value in reason.items()}
    return str(TEXTS[reason["code"]] % values)
