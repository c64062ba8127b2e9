"""Working on many rows with few statements and bounded memory."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from django.db import connection
from django.db.models import Model, QuerySet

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
        chunk = list(rows.filter(**{f"{key}__gt": last})[:size]) if len(chunk) == size else []


def save_all(rows: Collection[M], fields: list[str]) -> None:
    """Write back rows that the caller has locked. An upsert is far faster than `bulk_update`."""
    if rows:
        type(next(iter(rows)))._default_manager.bulk_create(
            rows, update_conflicts=True, unique_fields=["id"], update_fields=fields
        )


def release_connection() -> None:
    """Give a pooled connection back before a long wait or transfer."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()
