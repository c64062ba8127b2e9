"""A dataclass of the policy's, kept in a JSON column."""

from typing import Any, Generic, TypeVar

import msgspec
from django.db.models import Model

T = TypeVar("T")


class Stored(Generic[T]):
    """Reads and writes ``column`` as a ``kind``. A key that is absent takes its default."""

    def __init__(self, kind: type[T], column: str) -> None:
        self._kind, self._column = kind, column

    def __get__(self, row: Model | None, owner: Any = None) -> T:
        if row is None:
            return self  # type: ignore[return-value]
        return msgspec.convert(getattr(row, self._column), self._kind)

    def __set__(self, row: Model, value: T) -> None:
        setattr(row, self._column, msgspec.to_builtins(value))
