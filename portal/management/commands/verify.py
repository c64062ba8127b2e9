from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from portal.management.base import SiteCommand
from scheduler.site import invariants


class Command(SiteCommand):
    help = "Check that counters, quotas and files agree. It changes nothing, and the site may run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--read-files", action="store_true", help="also check every file's checksums"
        )

    def handle(self, *args: Any, read_files: bool, **options: Any) -> None:
        violations = invariants.violations(read_files=read_files)
        for violation in violations:
            self.say(violation)
        if violations:
            raise CommandError(f"{len(violations):,} check(s) failed.")
        self.say("Everything agrees.")
