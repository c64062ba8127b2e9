from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from portal.management.base import SiteCommand
from scheduler.remote import keys
from scheduler.submitters import accounts


class Command(SiteCommand):
    help = "Print, as the last line, an account's key for BOINC's submission scripts."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the account's name or address")
        parser.add_argument("--revoke", action="store_true", help="revoke the key, and print none")

    def handle(self, *args: Any, name: str, revoke: bool, **options: Any) -> None:
        if not (account := accounts.known_as(name)) or not account.is_active:
            raise CommandError(f"No active account is called “{name}”. Make one with adduser.")
        if revoke:
            keys.revoke(account)
            self.say(f"{account.username} has no submit key now.")
        else:
            self.say(f"BOINC submit key of {account.username}:\n{keys.reveal(account)}")
