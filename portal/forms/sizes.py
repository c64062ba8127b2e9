from typing import Any

from django import forms
from django.db import models
from django.utils.translation import gettext_lazy as _

from batchyard.units import format_size, parse_size


class SizeField(forms.IntegerField):
    """Bytes, typed and shown with a unit."""

    widget = forms.TextInput
    default_error_messages = {"invalid": _("Write a size with its unit, like 500MB or 10GB.")}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(
            **{"min_value": 0, "max_value": models.BigIntegerField.MAX_BIGINT} | kwargs
        )

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        return {"dir": "ltr"}  # Or a right-to-left page shows “GB 2”.

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, int):
            return value
        # Rounding it for show would change it on the next save.
        return format_size(value) if parse_size(format_size(value)) == value else f"{value} B"

    def to_python(self, value: Any) -> int | None:
        if value in self.empty_values:
            return None
        try:
            if str(value).strip().lstrip("0").isdecimal():  # Is a bare 10 meant as bytes or GB?
                raise ValueError(value)
            return parse_size(str(value))
        except ValueError as error:
            raise forms.ValidationError(self.error_messages["invalid"], "invalid") from error
