"""A dataclass of the policy's, kept in a JSON column."""

from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import Model

T = TypeVar("T")


class Stored(Generic[T]):
    """Reads and writes ``column`` as a ``kind``. A key that is absent takes its default.

    The value is decoded once for each that the column is given, so neither is changed in place.
    """

    def __init__(self, kind: type[T], column: str) -> None:
        self._kind, self._column, self._last = kind, column, f"_last_{column}"

    def __get__(self, row: Model | None, owner: Any = None) -> T:
        if row is None:
            return self  # type: ignore[return-value]
        stored, last = getattr(row, self._column), row.__dict__.get(self._last)
        if not last or last[0] is not stored:
            last = row.__dict__[self._last] = stored, msgspec.convert(stored, self._kind)
        return last[1]

    def __set__(self, row: Model, value: T) -> None:
        setattr(row, self._column, stored := msgspec.to_builtins(value))
        row.__dict__[self._last] = stored, value
