from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from batchyard.units import parse_duration

YEAR = 366 * 86400


def as_typed(seconds: float) -> str:
    """What `parse_duration` reads back as the same, such as ``1h30m``."""
    text, rest = "", round(seconds)
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        number, rest = divmod(rest, length)
        text += f"{number}{unit}" if number else ""
    return text or "0s"


class SecondsField(forms.Field):
    """Seconds, typed and shown with units."""

    default_error_messages = {
        "invalid": _("Write a time like 90s, 10m, 1h30m or 2d."),
        "bounds": _("Give a time from %(least)s to %(most)s."),
    }

    def __init__(self, *, min_value: float = 0, max_value: float = YEAR, **options: Any) -> None:
        super().__init__(**options)
        self.least, self.most = min_value, max_value

    def prepare_value(self, value: Any) -> Any:
        return as_typed(value) if isinstance(value, int | float) else value

    def to_python(self, value: Any) -> int | None:
        if not (typed := str(value or "").strip()):
            return None
        try:
            return parse_duration(typed)
        except (ValueError, OverflowError) as error:
            raise forms.ValidationError(self.error_messages["invalid"], "invalid") from error

    def validate(self, value: int | None) -> None:
        super().validate(value)
        if value is not None and not self.least <= value <= self.most:
            bounds = {"least": as_typed(self.least), "most": as_typed(self.most)}
            raise forms.ValidationError(self.error_messages["bounds"], "bounds", bounds)
