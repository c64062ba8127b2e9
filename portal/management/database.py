"""Getting the database ready, so that no command needs ``migrate`` to be run before it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection

from batchyard.version import __version__
from scheduler.apps.models import SCRIPT, App
from scheduler.site import schema

_STARTING = int.from_bytes(b"byard")
"""The number of our advisory lock."""


def make_ready(*, migrate: bool = True) -> None:
    with one_at_a_time():
        if unknown := schema.unknown(schema.applied()):
            raise CommandError(
                f"The database is newer than this Batchyard, {__version__}: it has the migration "
                f"{unknown[0]}. Upgrade Batchyard, or restore a backup into an empty site."
            )
        if migrate and not _is_migrated():
            call_command("migrate", verbosity=0, interactive=False)


def explain(error: DatabaseError) -> str:
    cause = str(error).strip().partition("\n")[0]
    name = connection.settings_dict["NAME"]
    place = "DATABASE_URL" if connection.vendor == "postgresql" else "BATCHYARD_DATA"
    return f"The database “{name}” cannot be used: {cause}. Check {place}."


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Keep out the site's other starting processes, on any machine. A kill frees the lock."""
    if connection.vendor == "postgresql":
        with _connect() as own, connection.wrap_database_errors:
            own.autocommit = True  # An open transaction could time out, or hold up an index.
            own.execute("SELECT pg_advisory_lock(%s)", [_STARTING])
            yield
    else:
        with (settings.DATA_DIR / "migrate.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def knock() -> None:
    """Fail at once if the database is down."""
    if connection.vendor == "postgresql":
        _connect().close()


def _connect() -> Any:
    """Connect without the pool, which would retry for half a minute and hide the cause."""
    params = {"connect_timeout": 10} | connection.get_connection_params()
    with connection.wrap_database_errors:
        return connection.Database.connect(**params)  # type: ignore[attr-defined]


def _is_migrated() -> bool:
    # The built-in app is installed after the last migration, and a kill can come between them.
    return schema.is_migrated() and App.objects.filter(name=SCRIPT).exists()
