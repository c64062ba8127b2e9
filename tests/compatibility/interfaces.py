"""Each public interface as it is today, against its record."""

from django.core.management import BaseCommand, get_commands, load_command_class
from django.test import Client

import batchyard
import batchyard.hooks
from batchyard.cli.program import program
from scheduler.apps.hooks import HOOKS
from tests.compatibility import RELEASED, facts, of_commands, of_openapi, of_python


def description(address):
    return Client(SERVER_NAME="localhost").get(address).json()


def _server_commands():
    djangos_own = BaseCommand().create_parser("", "")._option_string_actions.keys()
    parsers = {}
    for name in (name for name, app in get_commands().items() if app == "portal"):
        parser = parsers[name] = load_command_class("portal", name).create_parser("", name)
        parser._actions = [a for a in parser._actions if not djangos_own & set(a.option_strings)]
    return of_commands.of_argparse(parsers, "batchyard-server")


def _hooks():
    found = of_python.facts_of(batchyard.hooks)
    for hook in HOOKS:
        found.add(["hooks.py", hook])
    return found


TODAY = {
    "rest-api": lambda: of_openapi.facts_of(description("/api/v1/schema/")),
    "dispatch-api": lambda: of_openapi.facts_of(description("/dispatch/v1/schema/")),
    "batchyard": lambda: of_commands.of_click(program, "batchyard"),
    "batchyard-server": _server_commands,
    "sdk": lambda: of_python.facts_of(batchyard),
    "hooks": _hooks,
}


def breaks():
    return [
        f"{name}: {fault}"
        for name, today in TODAY.items()
        for fault in facts.breaks(facts.Facts.loads(_record(name).read_text()), today())
    ]


def record():
    for name, today in TODAY.items():
        _record(name).write_text(today().dumps())
    return "Recorded the interfaces. Review the difference: a line that went is a break."


def _record(name):
    return RELEASED / f"{name}.txt"
