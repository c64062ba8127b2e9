"""Running the few statements that are run again and again, without planning them each time."""

from collections.abc import Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

_BY_INDEX = """
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
    SET LOCAL join_collapse_limit = 1; SET LOCAL jit = off;
    SET LOCAL plan_cache_mode = force_generic_plan
"""


def run(sql: str, params: Sequence[Any]) -> list[Any]:
    """Returns its rows, if it has any. SQLite keeps recent plans itself, and PostgreSQL is told."""
    connection: Any = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        # Django's own cursor puts the values into the text, which a log of queries needs.
        if connection.vendor == "postgresql" and not connection.queries_logged:
            connection.connection.prepare_threshold = 2
            cursor.cursor = connection.Database.Cursor(connection.connection)
        cursor.execute(sql, params)
        return cursor.fetchall() if sql.startswith("SELECT") or sql.endswith("RETURNING id") else []


def go_by_index() -> None:
    """For a transaction that only looks rows up by their keys.

    PostgreSQL would otherwise read whole tables that have outgrown its statistics.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(_BY_INDEX)
