"""A batch.toml or a pipeline.toml that is sent as it was written, with its files beside it."""

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from batchyard.names import matches
from batchyard.units import decimal_as_typed
from scheduler import phrases
from scheduler.errors import FaultList, Refusal, TooLarge, suggestion
from scheduler.files.multipart import StagedFile
from scheduler.phrases import gettext as _
from scheduler.reasons import storable

Keys = dict[str, Any]

MAX_BYTES = 500_000
MAX_NAMES = 1000
_KEY = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^[ \t]*+\[{{0,2}}|[{{,])(?:{_KEY}\.){{50}}", re.MULTILINE)
"""tomllib's time and memory grow with the square of a dotted key's length."""


def text_of(part: StagedFile) -> str:
    _check_length(part.staged.size, name := str(part.name))
    try:
        with part.staged.open() as file:
            return file.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        text = _("%(path)s is not UTF-8 text. Save it again as UTF-8.")
        raise Refusal("bad_encoding", text, path=name) from error


def _check_length(length: int, name: str) -> None:
    if length > MAX_BYTES:
        text = _("%(path)s is larger than %(most)s. Send its data as files.")
        raise TooLarge("too_large", text, path=name, most=phrases.size(MAX_BYTES))


def read(source: str, name: str) -> Keys:
    """Its keys, as the client would send them."""
    _check_length(len(source), name)
    if _DEEP_KEY.search(source):
        text = _("%(path)s has a key with more than 50 dots. Check that it is the right file.")
        raise Refusal("parse_error", text, path=name)
    try:
        keys = tomllib.loads(source, parse_float=decimal_as_typed)
        return json.loads(json.dumps(keys, default=lambda moment: moment.isoformat()))
    except (ValueError, RecursionError) as error:
        text = _("%(path)s is not valid TOML: %(error)s")
        raise Refusal("parse_error", text, path=name, error=str(error)) from error


def check_sent(keys: Mapping[str, Any], sent: list[str]) -> None:
    """Each name, folder or glob in ``files`` must stand for some of the files that were sent."""
    named = keys.get("files", [])
    names = [storable(str(name)) for name in (named if isinstance(named, list) else [named])]
    text = _("“files” names “%(name)s”, which was not sent. Send it under that name. %(hint)s")
    known = set(sent)
    with FaultList() as faults:
        for name in names[:MAX_NAMES]:
            pattern = name.removeprefix("./").removesuffix("/")
            if pattern not in known and not any(_stands_for(pattern, each) for each in sent):
                hint = suggestion(name, sent[:MAX_NAMES])
                faults.add(Refusal("missing_file", text, field="files", name=name, hint=hint))


def _stands_for(pattern: str, name: str) -> bool:
    """The client sends a file from outside the current folder under its last name alone."""
    is_outside = pattern.startswith(("/", "~", "../"))
    return pattern in (".", "") or matches(
        name, pattern.rpartition("/")[2] if is_outside else pattern
    )
