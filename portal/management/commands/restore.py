from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from portal import data_folder
from portal.management import database
from portal.management.base import SiteCommand
from scheduler.site.backups import restoring


class Command(SiteCommand):
    help = "Make this site, which must be empty and stopped, what a backup holds."
    migrates = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="made by `backup`, on either database")
        parser.add_argument(
            "--replace", action="store_true", help="delete all that this site holds now"
        )

    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> None:
        try:
            with database.one_at_a_time():  # A server that starts now waits.
                header = restoring.restore(file, replace=replace)
                data_folder.replace_secret(settings.SECRET_KEY_FILE, header.secret_key)
        except OSError as error:
            raise CommandError(f"{file} was not restored: {error.strerror or error}.") from error
        if settings.SECRET_KEY_IS_GIVEN and header.secret_key != settings.SECRET_KEY:
            self.stderr.write(
                "Warning: BATCHYARD_SECRET_KEY is not the backup's key, so everyone must sign in "
                f"again. To avoid that, set it to what is now in {settings.SECRET_KEY_FILE}.",
                self.style.WARNING,
            )
        self.say(f"Restored the site as of {header.made_at:%Y-%m-%d %H:%M:%S %Z}.")
