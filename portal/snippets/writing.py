"""Writing lines for a shell, for Python and for curl, quoted whatever the user typed."""

import json
import shlex
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

WIDTH = 72


@dataclass(frozen=True)
class Snippets:
    """What ``parts/snippets.html`` shows. An empty one gets no tab."""

    cli: str
    python: str
    curl: str

    @property
    def tabs(self) -> list[tuple[str, str]]:
        tabs = {"batchyard": self.cli, "Python": self.python, "curl": self.curl}
        return [(name, text) for name, text in tabs.items() if text]

    @property
    def key(self) -> str:
        """Tells apart the sets of tabs on one page."""
        return f"snippets-{zlib.crc32(repr(self).encode()):x}"


def words(*arguments: object) -> str:
    """Arguments, quoted for a shell."""
    return shlex.join(map(str, arguments))


def option(flag: str, value: object) -> str:
    """A flag with its value, which no parser can then take for another flag."""
    return f"{flag}{'=' if str(value).startswith('-') else ' '}{words(value)}"


def shell(parts: Iterable[str]) -> str:
    """Quoted parts as one command, with a line for each part if it is long."""
    parts = list(parts)
    return (" " if len(" ".join(parts)) <= WIDTH else " \\\n  ").join(parts)


def literal(value: Any) -> str:
    """Text, a number, or a list or dict of them, as Python source."""
    match value:
        case str():
            return json.dumps(value, ensure_ascii=False)
        case Mapping():
            return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(literal, value)) + "]"
    return repr(value)


def call(function: str, /, *args: Any, **kwargs: Any) -> str:
    """A Python call, with a line for each argument if it is long."""
    given = [*map(literal, args), *(f"{name}={literal(value)}" for name, value in kwargs.items())]
    if len(line := f"{function}({', '.join(given)})") <= WIDTH:
        return line
    return "\n".join([f"{function}(", *(f"    {argument}," for argument in given), ")"])


def as_json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def cli(site: str, command: str, *parts: str) -> str:
    """``cli(site, "pause 12")``. The command and the further parts are quoted already."""
    return shell([f"BATCHYARD_URL={words(site)}", f"batchyard {command}", *parts])


def python(site: str, *statements: str) -> str:
    """A script whose statements can use ``client``."""
    client = f"client = batchyard.Client({literal(site)})"
    return "\n".join(["import batchyard", "", client, *statements])


def curl(site: str, path: str, *parts: str, method: str = "", data: Any = None) -> str:
    """A request to a path such as ``/api/v1/me/``, with ``data`` as its JSON body."""
    start = ["curl", *(["-X", method] if method else []), site + path]
    body = [words("-H", "Content-Type: application/json"), words("-d", as_json(data))]
    token = '-H "Authorization: Bearer $BATCHYARD_TOKEN"'
    return shell([words(*start), token, *([] if data is None else body), *parts])
