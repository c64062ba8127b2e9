"""Reasons are stored as a code with values, and worded in the reader's language when shown."""

from datetime import datetime
from typing import Any

from django.utils import formats, timezone
from django.utils.translation import pgettext

from scheduler import phrases
from scheduler.errors import Refusal
from scheduler.phrases import ngettext
from scheduler.reason_texts import TEXTS

Reason = dict[str, Any]

MAX_FAULTS = 20


def because(code: str, **values: Any) -> Reason:
    """A value may be a `phrases.Phrase`, which is then worded when shown, too."""
    if code not in TEXTS:
        raise KeyError(code)
    return {"code": code} | phrases.stored(values)


def refused(refusal: Refusal) -> Reason:
    lines = [fault.phrase for fault in refusal.faults[:MAX_FAULTS]]
    if more := len(refusal.faults) - len(lines):
        lines.append(ngettext("and %(count)d more", "and %(count)d more", more) % {"count": more})
    return because("refused", message=phrases.joined("\n", lines))


def shown(name: str, value: Any) -> Any:
    if name.endswith("_at"):
        moment = timezone.localtime(datetime.fromisoformat(value))
        return f"{formats.date_format(moment, 'DATETIME_FORMAT')} {moment:%Z}"
    if name.endswith("_seconds"):
        return phrases.duration(value)
    if name == "cause":
        return in_words(value)
    if name == "reach":
        return pgettext("pool", value)
    return phrases.size(value) if name.endswith("_bytes") else phrases.worded(value)


def in_words(reason: Reason | None) -> str:
    if not reason:
        return ""
    values = {name: shown(name, value) for name, value in reason.items()}
    return str(TEXTS[reason["code"]] % values)
