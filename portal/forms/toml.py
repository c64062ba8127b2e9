"""A submission's keys as the file that a person would write."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from portal.forms.batch_fields import as_duration, as_size
from portal.forms.submissions import Keys

_UNITS: dict[str, Callable[[int], str]] = {
    **dict.fromkeys(("memory", "disk", "size"), as_size),
    **dict.fromkeys(("runtime", "time_limit", "save_every"), as_duration),
}


def pipeline_text(keys: Keys) -> str:
    top = {key: value for key, value in keys.items() if key not in ("params", "stages", "edges")}
    sections = [_pairs(_with_units(top))]
    if params := keys.get("params"):
        sections.append(_pairs(params, "[params]"))
    for name, stage in keys["stages"].items():
        sections.append(_pairs(_with_units(stage), f"[stages.{_key(name)}]"))
    sections += (_pairs(_with_units(edge), "[[edges]]") for edge in keys["edges"])
    return "\n\n".join(map("\n".join, sections)) + "\n"


def _with_units(keys: Keys) -> Keys:
    return keys | {k: _UNITS[k](keys[k]) for k in _UNITS if isinstance(keys.get(k), int)}


def _pairs(keys: Keys, *heading: str) -> Iterator[str]:
    yield from heading
    yield from (f"{_key(key)} = {_value(value)}" for key, value in keys.items())


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _value(key)


def _value(value: Any) -> str:
    """TOML writes text, numbers and lists as JSON does, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
