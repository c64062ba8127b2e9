"""Reading the values of the agent's flags. Each reader's `ValueError` says how to write one."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from batchyard.agent.machine import Attribute, typed_attribute
from batchyard.listings import NAME_PATTERN
from batchyard.units import parse_duration, parse_size

CACHE_SIZE = "20GB"
_LONGEST_SECONDS = 10 * 365 * 86400


def explained(parse: Callable[[str], object]) -> Callable[[str], object]:
    """Show the parser's own advice, which click 8.2 would replace with the bad value."""

    def convert(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return convert


def option(*names: str, read: Callable[[str], object], **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, type=explained(read), **{"show_default": True} | settings)


def url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{text!r} is not a URL. Write it like https://batchyard.example.org.")
    return text.rstrip("/")


def token(text: str) -> str:
    secret = text.strip()
    if not (secret.isascii() and secret.isprintable()):
        raise ValueError("It has characters that no token has. Copy it again.")
    return secret


def attribute(text: str) -> tuple[str, Attribute]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise ValueError(f"{text!r} is not KEY=VALUE. Write it like site=physics.")
    return key.strip(), typed_attribute(value.strip())


def room(text: str) -> int:
    if not 10**6 <= (size := parse_size(text)) <= 10**18:
        raise ValueError(f"{text!r} is not between 1MB and 1000PB. Write it with a unit, like 8GB.")
    return size


def duration(text: str) -> int:
    with suppress(OverflowError):
        if 1 <= (seconds := parse_duration(text)) <= _LONGEST_SECONDS:
            return seconds
    raise ValueError(f"{text!r} is not between a second and ten years. Write it like 5m or 4h.")


def app(text: str) -> str:
    name = text.strip()
    if not name or "," in name or " " in name:
        raise ValueError(f"{text!r} is not the name of one app. Give --app once for each.")
    return name


def dataset(text: str) -> tuple[str, Path]:
    """A group or a version in the name is of no account: the files say which version it is."""
    typed, _, folder = text.partition("=")
    name = typed.strip().rpartition("/")[2].partition("@")[0]
    if not (folder and re.fullmatch(NAME_PATTERN, name)):
        raise ValueError(f"{text!r} is not NAME=FOLDER. Write it like nr=/data/nr.")
    if not (path := Path(folder).expanduser().resolve()).is_dir():
        raise ValueError(f"There is no folder {folder!r}.")
    if re.search("[:,]", str(path)):
        raise ValueError(f"Containers cannot mount {path}, which has a colon or comma. Rename it.")
    return name, path


def probe(text: str) -> Path:
    path = Path(text)
    if not text or not os.access(path, os.F_OK):
        raise ValueError(f"There is no script or folder {text!r}.")
    if not os.access(path, os.X_OK):
        raise ValueError(f"{text!r} is not executable. Run chmod +x on it.")
    return path
