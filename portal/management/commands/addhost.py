from argparse import ArgumentParser
from typing import Any

from portal.management.base import SiteCommand
from scheduler.hosts import enrolling
from scheduler.hosts.models import Pool


class Command(SiteCommand):
    help = "Make an enrolment token, good for many hosts, and print it as the last line."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--pool", choices=Pool.values, default="home", help="the pool to join (default: home)"
        )

    def handle(self, *args: Any, pool: str, **options: Any) -> None:
        token = enrolling.issue_token(pool)
        self.say(f"To add a host to the {pool} pool, run there:")
        self.say("  BATCHYARD_ENROLMENT_TOKEN=TOKEN batchyard agent --url URL")
        self.say(f"Enrolment token:\n{token}")
