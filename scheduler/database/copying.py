"""Copying whole tables out of one database and into another, of either kind.

Models here are those of a migration state, so the tables may be older than the code.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connection
from django.db.models import AutoField, DateField, Field, JSONField, Model, TextField, UUIDField
from django.db.models.functions import Cast

Table = type[Model]
Row = Sequence[Any]


def _is_postgresql() -> bool:
    return connection.vendor == "postgresql"


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as of one moment. Unlike `atomic` on SQLite, it holds up no writer."""
    mode = "ISOLATION LEVEL REPEATABLE READ READ ONLY" if _is_postgresql() else "DEFERRED"
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {mode}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _fields(table: Table) -> list[Field]:
    return sorted(table._meta.concrete_fields, key=lambda field: field.attname)


def columns(table: Table) -> list[str]:
    return [str(field.column) for field in _fields(table)]


def read(table: Table) -> Iterator[Row]:
    """JSON comes as text, which spares parsing it and tells its null from SQL's."""
    values = [
        Cast(field.attname, TextField()) if isinstance(field, JSONField) else field.attname
        for field in _fields(table)
    ]
    return table._base_manager.order_by().values_list(*values).iterator(chunk_size=200)


def write(table: Table, rows: Iterable[Row]) -> None:
    quote = connection.ops.quote_name
    target = f"{quote(table._meta.db_table)} ({', '.join(map(quote, columns(table)))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if _is_postgresql():
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            slots = ", ".join(["%s"] * len(columns(table)))
            cursor.executemany(f"INSERT INTO {target} VALUES ({slots})", _for_sqlite(table, rows))


def _for_sqlite(table: Table, rows: Iterable[Row]) -> list[Row]:
    """It keeps times and UUIDs as text, in a form that is Django's to choose."""
    adapted = [list(row) for row in rows]
    for place, field in enumerate(_fields(table)):
        kind = field.target_field if field.is_relation else field  # type: ignore[attr-defined]
        if isinstance(kind, DateField | UUIDField):
            for row in adapted:
                row[place] = kind.get_db_prep_save(row[place], connection)
    return list(adapted)


def last_id(table: Table) -> int:
    """The highest id ever given, though its row may be gone, or 0."""
    if not isinstance(table._meta.pk, AutoField):
        return 0
    name, column = table._meta.db_table, table._meta.pk.column
    with connection.cursor() as cursor:
        if _is_postgresql():
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            cursor.execute(query, [name, column])
        else:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [name])
        given = cursor.fetchone()[0] or 0
    # PostgreSQL's sequence knows nothing of a row that was saved with an id of its own.
    return max(given, table._base_manager.order_by("-pk").values_list("pk", flat=True).first() or 0)


def set_last_id(table: Table, last: int) -> None:
    name, column = table._meta.db_table, table._meta.pk.column
    with connection.cursor() as cursor:
        if _is_postgresql():
            cursor.execute(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [name, column, last]
            )
        else:
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [name])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [name, last])


def drop(tables: Iterable[Table]) -> None:
    with connection.schema_editor() as editor:
        for table in tables:
            name = editor.quote_name(table._meta.db_table)
            editor.execute(editor.sql_delete_table % {"table": name})


def analyse() -> None:
    """Without statistics on the new rows, the first queries would scan."""
    if _is_postgresql():
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE")
