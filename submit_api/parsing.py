"""A submission's body, in JSON or as a form, as the keys that `scheduler` takes."""

import json
from typing import Any

from django.http import QueryDict
from django.utils.translation import gettext as _
from rest_framework.request import Request

from scheduler.batches.spec import Submission
from scheduler.errors import Refusal
from scheduler.files.multipart import StagedFile
from scheduler.http import bodies

_FILE_LISTS = ("files", "each")
_FLAG_NAMES = {"file": "files", "output": "outputs", "param": "params"}


def submission(request: Request) -> Any:
    bodies.length(request)
    if request.content_type.startswith("application/json"):
        return _json(request.body, _("The request"))  # Reading it this way limits its size.
    form = request.data
    assert isinstance(form, QueryDict)
    if "batch" in form:
        return _json(form["batch"], "batch")

    data: dict[str, Any] = {}
    for field, values in form.lists():
        _add(data, _FLAG_NAMES.get(field, field), values)
    return data


def _add(data: dict[str, Any], key: str, values: list[Any]) -> None:
    files = [value.as_key() for value in values if isinstance(value, StagedFile)]
    if key in _FILE_LISTS:
        data.setdefault(key, []).extend(files if len(files) == len(values) else map(str, values))
    elif key == "table":
        data[key] = files[-1] if files else values[-1]
    elif files and key not in Submission._declared_fields:  # An app's file parameter.
        data.setdefault("files", []).append(files[-1])
        data.setdefault("params", {})[key] = files[-1]["name"]
    elif files:
        raise Refusal("invalid", _("“%(key)s” takes text, and not a file."), field=key, key=key)
    elif key == "params":
        for value in values:
            data.setdefault(key, {}).update(_params(value))
    elif key in ("grid", "jobs"):
        data[key] = _json(values[-1], key)
    elif key in ("command", "outputs"):
        data[key] = _list(values)
    else:
        data[key] = values[-1]


def _json(text: Any, what: str) -> Any:
    try:
        # Decimals stay text, so that 0.10 reaches a job as it was typed.
        return json.loads(text, parse_float=str)
    except (ValueError, TypeError, RecursionError) as error:
        problem = _("%(what)s is not valid JSON: %(error)s")
        raise Refusal("parse_error", problem, what=what, error=str(error)) from error


def _params(text: str) -> dict[str, Any]:
    if text.lstrip().startswith("{"):
        return _json(text, "params")
    name, equals, value = text.partition("=")
    if not equals:
        raise Refusal("invalid", _("Write each of params as NAME=VALUE."), field="params")
    return {name.strip(): value}


def _list(values: list[str]) -> Any:
    """Several fields, or one that is a JSON list, or one that is plain text."""
    if len(values) > 1:
        return values
    return _json(values[0], values[0][:40]) if values[0].replace(" ", "")[:2] == '["' else values[0]
