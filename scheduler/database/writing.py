"""Writing many instances with one statement, in the way that each database takes fastest.

The ORM's bulk methods compile SQL value by value. Here SQLite binds plain rows to a statement that
it has parsed before, and PostgreSQL gets them all as one JSON document.
"""

import json
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import msgspec
from django.db import connection
from django.db.models import Model

from scheduler.database import statements
from scheduler.database.sets import chunked


@lru_cache(1000)  # The attempts of one request share their times.
def _as_sqlite_text(moment: datetime) -> str:
    return str(moment.astimezone(UTC).replace(tzinfo=None))


_ENCODERS: dict[str, dict[str, Callable[[Any], Any]]] = {
    "sqlite": {"JSONField": json.dumps, "DateTimeField": _as_sqlite_text},
    "postgresql": {"BinaryField": lambda data: "\\x" + data.hex()},
}


def insert_all(rows: Collection[Model]) -> None:
    """Store new rows of one model, and give each its id."""
    for chunk in chunked(rows):
        columns = _columns(type(chunk[0]), None)
        if columns.on_sqlite:
            source = "VALUES " + ", ".join([f"({columns.each('%s')})"] * len(chunk))
            params = list(chain.from_iterable(columns.values(chunk)))
        else:
            source = f"SELECT {columns.each('{}')} FROM {columns.from_json}"
            params = [columns.as_json(chunk)]
        sql = f"INSERT INTO {columns.table} ({columns.each('{}')}) {source} RETURNING id"
        for row, (pk,) in zip(chunk, sorted(statements.run(sql, params)), strict=True):
            row.__dict__["id"], row._state.adding = pk, False


def save_all(rows: Collection[Model], fields: Collection[str]) -> None:
    """Write back these fields of rows of one model, which the caller has locked."""
    if not rows:
        return
    model = type(next(iter(rows)))
    columns, keyed = _columns(model, (*fields,)), _columns(model, (*fields, "id"))
    if not columns.on_sqlite:
        sql = (
            f"UPDATE {columns.table} AS old SET {columns.each('{0} = new.{0}')}"
            f" FROM {columns.from_json} AS new WHERE old.id = new.id"
        )
        statements.run(sql, [keyed.as_json(rows)])
        return
    sql = f"UPDATE {columns.table} SET {columns.each('{} = %s')} WHERE id = %s"
    if len(values := keyed.values(rows)) == 1:
        statements.run(sql, values[0])
    else:
        with connection.cursor() as cursor:
            cursor.executemany(sql, values)


class _Columns:
    """The named fields of a model, or else all but its id."""

    def __init__(self, model: type[Model], names: Sequence[str] | None) -> None:
        known = {field.name: field for field in model._meta.concrete_fields}
        fields = [known[name] for name in names or known if names or name != "id"]
        encoders = _ENCODERS[connection.vendor]
        self.on_sqlite = connection.vendor == "sqlite"
        self.table = f'"{model._meta.db_table}"'
        self.from_json = f"json_populate_recordset(NULL::{self.table}, %s)"
        self.each = cache(self._each)
        self._names = [field.attname for field in fields]
        self._encoders = [
            (position, encode)
            for position, field in enumerate(fields)
            if (encode := encoders.get(field.get_internal_type()))
        ]

    def _each(self, template: str) -> str:
        return ", ".join(template.format(f'"{name}"') for name in self._names)

    def values(self, rows: Collection[Model]) -> list[list[Any]]:
        pick = itemgetter(*self._names)
        table = [list(pick(row.__dict__)) for row in rows]
        for position, encode in self._encoders:
            for values in table:
                if values[position] is not None:
                    values[position] = encode(values[position])
        return table

    def as_json(self, rows: Collection[Model]) -> str:
        objects = [dict(zip(self._names, values)) for values in self.values(rows)]  # noqa: B905
        return msgspec.json.encode(objects, enc_hook=str.__str__).decode()  # Subclasses of str.


_columns = cache(_Columns)
