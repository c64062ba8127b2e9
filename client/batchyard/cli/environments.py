"""``batchyard env``."""

from collections.abc import Iterator

import click

from batchyard.cli.report import Report, json_option
from batchyard.cli.text import clean, clean_lines, count, table
from batchyard.sdk import Client
from batchyard.sdk.connection import Json

_COLUMNS = ("name", "version", "build", "source")


@click.command()
@click.argument("batch")
@json_option
def env(batch: str) -> Report:
    """Show the versions in a batch's environment, and why a build failed."""
    return Report(Client().batch(batch).environment(), _described)


def _described(environment: Json) -> Iterator[str]:
    for lock in environment["locks"]:
        python = f" with Python {lock['python']}" if lock["python"] else ""
        where = clean(f"{lock['platform']}{python}, pool {lock['pool']}")
        yield f"{count(len(lock['packages']), 'package')} on {where}:"
        rows = ([package[column] for column in _COLUMNS] for package in lock["packages"])
        yield from table([column.upper() for column in _COLUMNS], rows, "")
    if not environment["locks"]:
        yield f"No host has built {clean(environment['file'])} yet."
    if failures := environment["failures"]:
        yield f"The build failed on {clean(', '.join(failure['host'] for failure in failures))}."
        yield f"The end of the log on {clean(failures[0]['host'])}:"
        yield clean_lines(failures[0]["log"]).rstrip()
