"""Getting the database ready, so that no command needs ``migrate`` to be run before it."""

import fcntl

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import DatabaseError, connection

from batchyard.version import __version__
from scheduler.apps.models import SCRIPT, App
from scheduler.site import schema


def make_ready(*, migrate: bool = True) -> None:
    if connection.vendor == "postgresql":
        _knock()
    with (settings.DATA_DIR / "migrate.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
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


def _knock() -> None:
    """Connect once without the pool, which would retry for half a minute and hide the cause."""
    params = {"connect_timeout": 10} | connection.get_connection_params()
    with connection.wrap_database_errors:
        connection.Database.connect(**params).close()  # type: ignore[attr-defined]


def _is_migrated() -> bool:
    # The built-in app is installed after the last migration, and a kill can come between them.
    return schema.is_migrated() and App.objects.filter(name=SCRIPT).exists()
