"""Working on many rows with few statements and bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from django.db import connection
from django.db.models import Model, QuerySet, Value

T = TypeVar("T")
M = TypeVar("M", bound=Model)

CHUNK = 500
"""Rows in one write. On SQLite dispatch waits for each, so they are kept short."""


def chunked(items: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def walk(rows: QuerySet[M], key: str = "pk", size: int = CHUNK) -> Iterator[list[M]]:
    """Go through rows by a unique key, with no cursor left open between the chunks."""
    rows = rows.order_by(key)
    chunk = list(rows[:size])
    while chunk:
        last = getattr(chunk[-1], key)
        yield chunk
        chunk = list(_after(rows, key, last)[:size]) if len(chunk) == size else []


def _after(rows: QuerySet[M], key: str, last: object) -> QuerySet[M]:
    rest = rows.filter(**{f"{key}__gt": last})
    # Of two lower bounds SQLite seeks by the first. Left last, this one would have every chunk
    # read the index from the start.
    conditions = rest.query.where.children
    conditions.insert(0, conditions.pop())
    return rest


def insert_from(model: type[Model], rows: QuerySet[M], **columns: str | Value) -> None:
    """Make a row from each of some filtered ``rows`` without loading them. Duplicates are skipped.

    Each of ``columns`` is filled from a field of ``rows``, or with a value.
    """
    select, params = rows.values_list(*columns.values()).query.sql_with_params()
    table, *names = map(connection.ops.quote_name, [model._meta.db_table, *columns])
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(names)}) {select} ON CONFLICT DO NOTHING", params
        )


def release_connection() -> None:
    """Give a pooled connection back before a long wait or transfer."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()
