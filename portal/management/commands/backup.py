import signal
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from batchyard.units import format_size
from portal.management.base import SiteCommand
from scheduler.site.backups import making


class Command(SiteCommand):
    help = "Write the database, the files and the secret key to one file. The site may run."
    migrates = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="an earlier backup of this name is replaced")
        parser.add_argument(
            "--keep-going",
            action="store_true",
            help="back up the rest if a stored file is missing or damaged",
        )

    def handle(self, *args: Any, file: Path, keep_going: bool, **options: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So the draft is removed.
        try:
            contents = making.back_up(file, timezone.now(), keep_going=keep_going)
        except OSError as error:
            raise CommandError(f"{file} was not written: {error.strerror or error}.") from error
        for sha256 in contents.damaged:
            self.stderr.write(f"Missing or damaged: {sha256}")
        self.say(
            f"Wrote {file}: {contents.rows:,} row(s), {contents.files:,} file(s), "
            f"{format_size(file.stat().st_size)}."
        )
