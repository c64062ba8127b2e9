import csv
from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from scheduler.apps.params import Value, as_text


class GridField(forms.CharField):
    """Lines like ``alpha = 0.1, 0.5``, cleaned to each name's values exactly as typed."""

    def clean(self, value: Any) -> dict[str, list[str]]:
        grid: dict[str, list[str]] = {}
        for line in filter(str.strip, super().clean(value).splitlines()):
            name, _equals, listed = (part.strip() for part in line.partition("="))
            if not name or not (values := _split(listed)):
                text = _("Write “%(line)s” as a name, “=” and its values: alpha = 0.1, 0.5")
                raise ValidationError(text, "invalid", {"line": line[:100]})
            if name in grid:
                text = _("“%(name)s” has two lines. Put all its values on one.")
                raise ValidationError(text, "invalid", {"name": name})
            grid[name] = values
        return grid


def _split(listed: str) -> list[str]:
    """Those who write a decimal comma put semicolons between values."""
    delimiter = ";" if ";" in listed else ","
    try:
        [cells] = csv.reader([listed], delimiter=delimiter, skipinitialspace=True)
    except csv.Error:  # A value far too long.
        return []
    return [cell.strip() for cell in cells if cell.strip()]


def as_lines(grid: Mapping[str, Sequence[Value]]) -> str:
    """The reverse of `GridField`."""

    def cell(text: str) -> str:
        text = " ".join(text.splitlines())
        return '"' + text.replace('"', '""') + '"' if set(text) & set(',;"') else text

    def line(name: str) -> str:
        cells = [cell(as_text(value)) for value in grid[name]]
        return f"{name} = " + ("; " if any(";" in cell for cell in cells) else ", ").join(cells)

    return "\n".join(map(line, grid))
