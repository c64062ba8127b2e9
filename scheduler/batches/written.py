"""A batch.toml or a pipeline.toml that is sent as it was written, with its files beside it."""

import fnmatch
import io
import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from batchyard.names import MAX_PATH_BYTES
from batchyard.units import decimal_as_typed
from scheduler import phrases
from scheduler.errors import FaultList, Refusal, TooLarge, suggestion
from scheduler.files.multipart import StagedFile
from scheduler.files.names import check_path, folders_of
from scheduler.phrases import gettext as _
from scheduler.phrases import storable

Keys = dict[str, Any]

MAX_BYTES = 500_000
NAMES_CHECKED = 100
_KEY = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^[ \t]*+\[{{0,2}}|[{{,])(?:{_KEY}\.){{50}}", re.MULTILINE)
"""tomllib's time and memory grow with the square of a dotted key's length."""


def text_of(part: StagedFile) -> str:
    _check_length(part.staged.size, name := str(part.name))
    try:
        with io.TextIOWrapper(part.staged.open(), "utf-8-sig") as file:
            return file.read()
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
    """The names, folders and globs in ``files`` must stand for some of those that were sent."""
    named = keys.get("files", [])
    names = named[:NAMES_CHECKED] if isinstance(named, list) else [named]
    paths = {check_path(name.removeprefix("./")) for name in sent}
    paths |= {folder for path in paths for folder in folders_of(path)}
    text = _("“files” names “%(name)s”, which was not sent. Send it under that name. %(hint)s")
    with FaultList() as faults:
        for name in (storable(str(name), MAX_PATH_BYTES) for name in names):
            if (path := _as_sent(name)) not in paths and not fnmatch.filter(paths, path):
                hint = suggestion(name, sent[:NAMES_CHECKED])
                faults.add(Refusal("missing_file", text, field="files", name=name, hint=hint))


def _as_sent(typed: str) -> str:
    """What lies outside the current folder goes under its last name alone."""
    path = PurePosixPath(typed.replace("**/", "*"))
    is_outside = typed.startswith(("/", "~", "../"))
    return str(path) if path.name and not is_outside else path.name or "*"
