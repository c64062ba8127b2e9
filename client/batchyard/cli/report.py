"""What a command returns: data, and how to word it for people."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import click

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141

json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print JSON, for scripts."
)


@dataclass
class Report:
    data: Mapping[str, Any] | Iterable[Mapping[str, Any]]
    """An object, or the items of a list."""
    printer: Callable[[Any], Iterable[str | bytes]]
    """Yields lines of text, or bytes to pass on as they are."""
    ok: bool = True

    def show(self, as_json: bool) -> None:
        if not as_json:
            for piece in self.printer(self.data):
                click.echo(piece, nl=isinstance(piece, str))
        elif isinstance(self.data, Mapping):
            print_json(self.data)
        else:
            print_json({"results": list(self.data), "next": None})


def print_json(data: Mapping[str, Any]) -> None:
    click.echo(json.dumps(data, indent=2))
