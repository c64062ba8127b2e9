"""A submission, in JSON or as a form, as the keys that `scheduler` takes."""

import re
from collections.abc import Callable
from typing import Any, cast

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import QueryDict
from django.utils.translation import gettext as _
from rest_framework.request import Request

from scheduler import phrases
from scheduler.apps.models import SCRIPT, App
from scheduler.batches import written
from scheduler.batches.spec import NAMES_A_FILE, NEWER_KEYS, Submission
from scheduler.errors import Refusal, TooLarge
from scheduler.files.multipart import StagedFile
from scheduler.http import bodies
from scheduler.phrases import storable
from scheduler.submitters.models import Submitter
from submit_api.parsers import from_json

Value = str | StagedFile

MAX_LISTED = 200_000
"""Each is checked while the request waits."""

_FLAG_NAMES = {"file": "files", "output": "outputs", "param": "params"}
_UNLESS_PARAMS = {key: key for key in NEWER_KEYS} | {"dataset": "datasets"}
"""The keys that these fields give, where the app or the command has no such parameter."""
_PARAM = re.compile(r"params?(?:\.(.+)|\[(.+)\])")


def body(request: Request) -> Any:
    bodies.length(request)
    return request.data


def body_with_lists(request: Request) -> Any:
    """The body, in which a form's field that is repeated makes a list."""
    if not isinstance(form := body(request), QueryDict):
        return form
    return {key: values if values[1:] else values[0] for key, values in _fields(form).items()}


def idempotency_key(request: Request) -> str:
    key = request.headers.get("Idempotency-Key", "")
    if storable(key, 200) != key:
        text = _("An Idempotency-Key is text of at most 200 characters.")
        raise Refusal("invalid", text, field="Idempotency-Key")
    return key


def submission(request: Request) -> Any:
    data = _keys_in(request)
    for key in ("jobs", "each", "files") if isinstance(data, dict) else ():
        if isinstance(items := data.get(key), list) and len(items) > MAX_LISTED:
            text = _(
                "“%(key)s” lists more than %(most)s items. Send a table or an archive instead."
            )
            raise TooLarge("too_large", text, field=key, key=key, most=phrases.number(MAX_LISTED))
    return data


def _keys_in(request: Request) -> Any:
    form = body(request)
    if not isinstance(form, QueryDict):
        return form
    fields = _fields(form)
    data: Any = {}
    if "batch" in fields:
        batch = _only("batch", fields.pop("batch"))
        if isinstance(batch, StagedFile) and str(batch.name).lower().endswith(".toml"):
            data = _toml(batch, fields)
        else:
            data = _document("batch", [batch])
        fields.pop("content", None)  # These parts are named by their hashes.
    if not isinstance(data, dict):
        return data  # To be refused like any other submission of the wrong shape.
    others = {}
    for key, values in fields.items():
        if key in data:
            raise _repeated(key)
        if key in Submission._declared_fields and key not in _UNLESS_PARAMS:
            data[key] = _value_of(key, values)
        else:
            others[key] = values
    if others:
        _add_others(data, others, cast(Submitter, request.user))
    return data


def _fields(form: QueryDict) -> dict[str, list[Value]]:
    fields: dict[str, list[Value]] = {}
    for field, values in form.lists():
        key = field.removesuffix("[]")
        fields.setdefault(_FLAG_NAMES.get(key, key), []).extend(values)
    fields.pop("csrfmiddlewaretoken", None)
    return fields


def _value_of(key: str, values: list[Value]) -> Any:
    match key:
        case "files" | "each":
            return [as_file(value) for value in values]
        case "table" | "env" | "image" | "vm":
            return as_file(_only(key, values))
        case "params":
            return {name: v for value in values for name, v in _params(value).items()}
        case "without" | "datasets":
            return [_text(key, value) for value in values]
        case "grid" | "jobs" | "stages" | "edges":
            return _document(key, values)
        case "command" | "outputs" if len(values) > 1:
            return [_text(key, value) for value in values]
    text = _text(key, _only(key, values))
    is_list = key in ("command", "outputs") and re.match(r'\s*\[\s*"', text)
    return from_json(text, key) if is_list else text


def _add_others(data: dict[str, Any], fields: dict[str, list[Value]], user: Submitter) -> None:
    """A field that is no key is a parameter if it says so, or if the app or the command has it."""
    is_wanted = _parameter_test(data, user)
    keys: dict[str, list[Value]] = {}
    for field, values in fields.items():
        match = _PARAM.fullmatch(field)
        name = match[1] or match[2] if match else field
        if not match and not is_wanted(name):
            if field in _UNLESS_PARAMS:
                keys.setdefault(_UNLESS_PARAMS[field], []).extend(values)
            else:
                data[field] = ""  # To be refused, with the nearest key.
            continue
        value = _only(field, values)
        if isinstance(value, StagedFile):
            files = data.get("files") or []
            data["files"] = [*(files if isinstance(files, list) else [files]), value.as_key()]
            value = value.as_key()["name"]
        if isinstance(params := data.setdefault("params", {}), dict):
            params[name] = value
    for key in keys.keys() & data.keys():
        raise _repeated(key)
    data |= {key: _value_of(key, values) for key, values in keys.items()}


def _parameter_test(data: dict[str, Any], user: Submitter) -> Callable[[str], bool]:
    name = storable(str(data.get("app", SCRIPT)), 200)
    if name == SCRIPT:
        templates = f"{data.get('command')} {data.get('outputs')} {data.get('stages')}"
        return lambda field: f"{{{field}}}" in templates
    if app := App.objects.open_to(user).filter(name=name).first():
        return {param.name for param in app.version.definition.params}.__contains__
    return lambda field: field not in _UNLESS_PARAMS  # The unknown app is the fault to report.


def _repeated(key: str) -> Refusal:
    key = storable(key, 100)
    return Refusal("invalid", _("“%(key)s” is given twice. Keep one."), field=key, key=key)


def _only(key: str, values: list[Value]) -> Value:
    if len(values) > 1:
        raise _repeated(key)
    return values[0]


def as_file(value: Value) -> Any:
    return value.as_key() if isinstance(value, StagedFile) else value


def _text(key: str, value: Value) -> str:
    if isinstance(value, StagedFile):
        raise Refusal("invalid", _("“%(key)s” takes text, and not a file."), field=key, key=key)
    return value


def _document(key: str, values: list[Value]) -> Any:
    """JSON, given as text or as a file."""
    value = _only(key, values)
    if isinstance(value, str):
        return from_json(value, key)
    if value.staged.size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise RequestDataTooBig
    with value.staged.open() as file:
        return from_json(file.read(), key)


def _toml(file: StagedFile, fields: dict[str, list[Value]]) -> dict[str, Any]:
    """It can only name files, so the parts that bring them take the place of those keys."""
    keys = written.read(written.text_of(file), str(file.name))
    parts = (value for values in fields.values() for value in values)
    written.check_sent(keys, [str(part.name) for part in parts if isinstance(part, StagedFile)])
    replaced = {"files", *fields.keys() & {"table", "each", *NAMES_A_FILE}}
    return {key: value for key, value in keys.items() if key not in replaced}


def _params(value: Value) -> dict[str, Any]:
    if isinstance(value, StagedFile) or value.lstrip().startswith("{"):
        if isinstance(params := _document("params", [value]), dict):
            return params
    elif "=" in value:
        name, _equals, text = value.partition("=")
        return {name.strip(): text}
    raise Refusal("invalid", _("Write params as NAME=VALUE, or as a JSON object."), field="params")
