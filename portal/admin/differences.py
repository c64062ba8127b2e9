"""The stored values of a logged change, in the reader's language."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib.admin.utils import get_fields_from_path
from django.core.exceptions import FieldDoesNotExist
from django.db import models
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext_lazy as _

from portal.admin.allowances import TRANSLATOR
from portal.admin.base import exact
from portal.admin.languages import label_with_language
from portal.admin.rules import SETTINGS
from portal.forms.durations import as_typed
from scheduler import phrases
from scheduler.policy.rules import Rules

MAX_LENGTH = 300
_LABELS: dict[str, Any] = {
    "user": _("members"),
    "is_superuser": _("admin"),
    "extended_to": _("deadline"),
    "translator": TRANSLATOR,
    "two_factor": _("Two-factor authentication"),
    "project_key": _("BOINC project key"),
    "key_on_server": _("BOINC project key is on the server"),
}


@dataclass
class Difference:
    """Of a list, ``old`` is what left and ``new`` what came. A secret has neither."""

    label: str
    old: str = ""
    new: str = ""
    is_list: bool = False


def worded(model: type[models.Model] | None, fields: dict[str, list]) -> list[Difference]:
    return [each for name, pair in fields.items() for each in _differences(model, name, pair)]


def _differences(model: Any, name: str, pair: list) -> Iterator[Difference]:
    if name == "changed_rules":
        yield from _rules(*pair)
        return
    if name == "user_permissions" and {*(pair[0] or [])} ^ {*(pair[1] or [])} == {"translate"}:
        name, pair = "translator", ["translate" in (side or []) for side in pair]
    field = _field(model, name)
    label, (old, new) = _label(field, name), pair or (None, None)
    if isinstance(old, list) or isinstance(new, list):
        old, new = (list(map(str, side or [])) for side in (old, new))
        left, came = sorted({*old} - {*new}), sorted({*new} - {*old})
        yield Difference(label, _short(", ".join(left)), _short(", ".join(came)), is_list=True)
    else:
        yield Difference(label, _shown(field, name, old), _shown(field, name, new))


def _rules(old: dict[str, float], new: dict[str, float]) -> Iterator[Difference]:
    for name, setting in SETTINGS.items():
        if old.get(name) != new.get(name):
            was, now = (side.get(name, getattr(Rules(), name)) for side in (old, new))
            yield Difference(str(setting.label), _shown(None, name, was), _shown(None, name, now))


def _field(model: Any, name: str) -> Any:
    """None for one that a later release has dropped."""
    try:
        return get_fields_from_path(model, name)[-1] if model else None
    except FieldDoesNotExist:
        return None


def _label(field: Any, name: str) -> str:
    if hasattr(field, "translated_field"):
        return label_with_language(field)
    return capfirst(str(_LABELS.get(name) or getattr(field, "verbose_name", name)))


def _shown(field: Any, name: str, value: Any) -> str:
    if value is None or value == "":
        return ""
    if choices := getattr(field, "flatchoices", None):
        return str(dict(choices).get(value, value))
    if isinstance(value, bool):
        return str(_("Yes") if value else _("No"))
    if isinstance(field, models.DateTimeField):
        return exact(datetime.fromisoformat(value))
    if isinstance(value, int | float):
        if name.endswith("_bytes"):
            return phrases.size(int(value))
        return as_typed(value) if name.endswith("_seconds") else phrases.number(value)
    return _short(str(value))


def _short(text: str) -> str:
    return Truncator(text).chars(MAX_LENGTH) if len(text) > MAX_LENGTH else text
