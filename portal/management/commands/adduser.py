import math
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from django.db import transaction
from django.utils.crypto import get_random_string

from batchyard.units import format_size, parse_size
from portal.management.base import SiteCommand
from scheduler.audit import log
from scheduler.submitters import accounts


def size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise ArgumentTypeError(error) from None


def share(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ArgumentTypeError("A share is a number above 0.")
    return float(text)


class Command(SiteCommand):
    help = "Make an account. Prints its password and, as the last line, an API token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the name to sign in with")
        parser.add_argument("--admin", action="store_true", help="may manage the whole site")
        parser.add_argument("--scripts", action="store_true", help="may run their own commands")
        parser.add_argument("--quota", type=size, help="such as 10GB (default: the site's)")
        parser.add_argument("--share", type=share, help="of the pool (default: the site's)")
        parser.add_argument("--email", default="", help="where notices are mailed")

    def handle(self, *args: Any, **options: Any) -> None:
        password = get_random_string(20)
        given = {key: options[key] for key in ("admin", "scripts", "share", "email")}
        with transaction.atomic():
            user = accounts.create(options["name"], password, quota_bytes=options["quota"], **given)
            token = accounts.issue_token(user, "adduser")
            log.added(user, actor=None)
        self.say(f"Added {user.username}, with a quota of {format_size(user.quota_bytes)}.")
        self.say(f"Password: {password}")
        self.say(f"API token:\n{token}")
