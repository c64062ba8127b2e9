"""SQLite, with writers queueing on a file lock.

Left to SQLite's busy timeout, writers poll and sleep, and an unlucky one starves.
"""

import fcntl
import sqlite3
from pathlib import Path
from typing import IO

from django.db.backends.sqlite3 import base, features


class DatabaseFeatures(features.DatabaseFeatures):
    # Django assumes the limit of old versions, and would split a write of 100 rows in two.
    max_query_params = 32_766 if sqlite3.sqlite_version_info >= (3, 32) else 999


class DatabaseWrapper(base.DatabaseWrapper):
    features_class = DatabaseFeatures
    _turn: IO[bytes] | None = None

    def _start_transaction_under_autocommit(self) -> None:
        self._turn = Path(f"{self.settings_dict['NAME']}.lock").open("ab")  # noqa: SIM115
        try:
            fcntl.flock(self._turn, fcntl.LOCK_EX)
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
