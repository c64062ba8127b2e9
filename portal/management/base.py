"""What the commands of ``batchyard-server`` share."""

from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError

from portal.management import database
from scheduler.errors import Refusal, StoreDown


class SiteCommand(BaseCommand):
    """Finds the database migrated, and fails with one message where the fault is not a bug."""

    requires_system_checks: Any = []  # They load every view, which only a server needs.
    migrates = True
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            database.make_ready(migrate=self.migrates)
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(refusal) from refusal
        except StoreDown as error:
            raise CommandError(
                f"S3 cannot be used: {str(error.strerror).rstrip('.')}. Check that the bucket of "
                "BATCHYARD_S3_URL exists, then BATCHYARD_S3_ENDPOINT and the access keys."
            ) from error
        except DatabaseError as error:
            raise CommandError(database.explain(error)) from error

    def say(self, text: str = "") -> None:
        self.stdout.write(text)
        self.stdout.flush()  # A script may be reading through a pipe.
