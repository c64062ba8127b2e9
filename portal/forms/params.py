"""A field for each typed parameter of an app. None is required: a table's column may give it."""

from typing import Any

from django import forms
from django.utils.translation import gettext as _

from portal.forms.files import FilesField
from scheduler import phrases
from scheduler.apps.params import Param, ParamType, as_text


def field_for(param: Param, *, takes_table: bool) -> forms.Field:
    shared: dict[str, Any] = {"label": param.label, "help_text": _help(param, takes_table)}
    if param.type == ParamType.FILE:
        return FilesField(multiple=False, **shared)
    initial = "" if param.default is None else as_text(param.default)
    is_text = param.type == ParamType.TEXT
    return forms.CharField(
        required=False, strip=not is_text, initial=initial, widget=_widget(param), **shared
    )


def _widget(param: Param) -> forms.Widget:
    blank = ("", _("(not set here)"))
    if param.type == ParamType.BOOLEAN:
        return forms.Select(choices=[blank, ("true", _("yes")), ("false", _("no"))])
    if param.type == ParamType.CHOICE:
        return forms.Select(choices=[blank, *((c, param.label_of(c)) for c in param.choices)])
    # Not type="number": it would hide a decimal comma or a typing slip from the server.
    return forms.TextInput({"placeholder": "", "dir": "auto"})


def _help(param: Param, takes_table: bool) -> str:
    column = _("In a table: “%(name)s”.") % {"name": param.name} if takes_table else ""
    return " ".join(dict.fromkeys(filter(None, [param.help, _limits(param), column])))


def _limits(param: Param) -> str:
    limits = {"min": phrases.number(param.min or 0), "max": phrases.number(param.max or 0)}
    if param.min is not None and param.max is not None:
        return _("From %(min)s to %(max)s.") % limits
    if param.min is not None:
        return _("At least %(min)s.") % limits
    return "" if param.max is None else _("At most %(max)s.") % limits
