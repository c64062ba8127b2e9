"""SQLite, with writers queueing on a file lock.

Left to SQLite's busy timeout, writers poll and sleep, and an unlucky one starves.
"""

import fcntl
import sqlite3
from pathlib import Path
from typing import IO, Any

from django.db.backends.sqlite3 import base, features

_WRITES = ("INSERT", "UPDATE", "DELETE")


class DatabaseFeatures(features.DatabaseFeatures):
    # Django assumes the limit of old versions, and would split a write of 100 rows in two.
    max_query_params = 32_766 if sqlite3.sqlite_version_info >= (3, 32) else 999


class _Cursor(base.SQLiteCursorWrapper):
    database: "DatabaseWrapper"

    def execute(self, query: str, params: Any = None) -> Any:
        """A write outside a transaction waits for its turn too."""
        if self.connection.in_transaction or not query.lstrip().startswith(_WRITES):
            return super().execute(query, params)
        with self.database.wait_for_turn():
            return super().execute(query, params)

    def convert_query(self, query: str, *, param_names: Any = None) -> str:
        if param_names is None and "%%" not in query:
            return query.replace("%s", "?")  # Django's pattern is slow on many rows.
        return super().convert_query(query, param_names=param_names)  # type: ignore[misc]


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = DatabaseFeatures
    _turn: IO[bytes] | None = None

    def get_new_connection(self, conn_params: dict[str, Any]) -> sqlite3.Connection:
        connection = super().get_new_connection(conn_params)
        # Dispatch rewrites the same few hundred pages, which a checkpoint copies only once.
        connection.execute("PRAGMA wal_autocheckpoint = 10000")
        return connection

    def create_cursor(self, name: str | None = None) -> _Cursor:
        cursor = self.connection.cursor(factory=_Cursor)
        cursor.database = self
        return cursor

    def wait_for_turn(self) -> IO[bytes]:
        """The turn lasts until the file is closed."""
        lock = Path(f"{self.settings_dict['NAME']}.lock").open("ab")  # noqa: SIM115
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock

    def _start_transaction_under_autocommit(self) -> None:
        self._turn = self.wait_for_turn()
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._end_turn()
            raise

    def _end_turn(self) -> None:
        if self._turn:
            self._turn.close()
            self._turn = None

    def commit(self) -> None:
        super().commit()  # If this fails, Django rolls back, which ends the turn.
        self._end_turn()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._end_turn()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._end_turn()
