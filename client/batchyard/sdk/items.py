"""A map's items as JSON."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from batchyard.sdk.connection import Json
from batchyard.sdk.errors import BatchyardError

_UNFIT = (TypeError, ValueError, RecursionError)


def listed(items: Iterable[Any], what: str) -> list[Any]:
    """Text, a dict and a data frame would give their letters, keys or headings, with no error."""
    is_mistake = isinstance(items, str | bytes | Mapping) or hasattr(items, "columns")
    if is_mistake or not isinstance(items, Iterable):
        detail = f"The {what} must be a list or the like, and not of type {type(items).__name__}."
        raise BatchyardError("invalid", detail)
    return list(items)


def encode(keys: Json) -> bytes:
    """NaN and Infinity are written as Python's ``json`` writes them."""
    try:
        return _dumps(keys).encode()
    except _UNFIT as error:
        parts = ((f"Item {position}", item) for position, item in enumerate(keys["items"]))
        place = next((place for place, item in parts if not _is_fit(item)), "The shared value")
        raise BatchyardError("invalid", f"{place} cannot be sent as JSON: {error}.") from None


def _is_fit(value: object) -> bool:
    try:
        _dumps(value)
    except _UNFIT:
        return False
    return True


def _dumps(value: object) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def _plain(value: object) -> object:
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"the type {type(value).__name__} is not text, a number, a list or a dict")
