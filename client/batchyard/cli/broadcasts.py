"""``batchyard broadcast`` and ``batchyard broadcasts``."""

import io
import json
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from batchyard.cli import relays
from batchyard.cli.report import Report, json_option
from batchyard.cli.text import clean, count, moment, span, table
from batchyard.conditions import all_of
from batchyard.sdk import BatchyardError, Broadcast, Client, progress
from batchyard.sdk.connection import Json
from batchyard.units import format_size

_OTHER_STATES = ("receiving", "waiting", "failed", "away", "skipped")


@click.command()
@click.argument("file")
@click.option(
    "--pool", required=True, metavar="home|campus|foreign", help="The pool whose hosts fetch it."
)
@click.option(
    "--require",
    multiple=True,
    metavar="EXPR",
    help="Only the hosts that meet this, as for a batch.",
)
@click.option("--name", metavar="NAME", help="What to call it.  [default: the file's name]")
@click.option("--keep", metavar="TIME", help="How long the server keeps it.  [default: 7d]")
@click.option("--no-wait", is_flag=True, help="Return once the server has it.")
@json_option
def broadcast(file: str, no_wait: bool, require: tuple[str, ...], **keys: Any) -> Report:
    """Put a file in the caches of a pool's hosts, ahead of the jobs that will read it.

    With - for FILE it sends standard input, which hosts receive while it is still being read.
    """
    is_stream = file == "-" or Path(file).is_fifo()
    source = _standard_input() if file == "-" else file
    with _stopping_as_by_ctrl_c(), _saying_if_interrupted(_GIVEN_UP if is_stream else _RESUMABLE):
        started = Client().broadcast(source, require=all_of(require), **keys)
    if not no_wait:
        stop = f"To stop it: batchyard broadcasts --remove {started.id}"
        with _saying_if_interrupted(f"Broadcast {started.id} carries on. {stop}"):
            _wait_for(started)
    return Report(_in_full(started), partial(_shown, as_sent=is_stream), ok=no_wait or started.ok)


@click.command()
@click.argument("id", type=click.IntRange(min=1), required=False)
@click.option("--remove", is_flag=True, help="Stop it, and free its quota.")
@json_option
def broadcasts(id: int | None, remove: bool) -> Report:
    """List your broadcasts, or show one host by host."""
    if id is None and remove:
        raise click.UsageError("Give the ID of the broadcast to remove.")
    if id is None:
        return Report([each.data for each in Client().broadcasts()], _listed)
    chosen = Client().get_broadcast(id)
    if not remove:
        return Report(_in_full(chosen), _shown)
    chosen.remove()
    return Report({"id": id, "removed": True}, lambda _: [f"Removed broadcast {id}."])


COMMANDS = [broadcast, broadcasts]

_GIVEN_UP = "The stream is given up, and hosts drop what they have of it."
_EXAMPLE = "tar c db | batchyard broadcast - --pool home"
_RESUMABLE = "Run it again to go on from there."


def _standard_input() -> io.FileIO:
    """Unbuffered, since Python cannot exit while a thread is reading the buffered one."""
    if sys.stdin is None or sys.stdin.isatty():
        raise BatchyardError("usage", f"Pipe the stream in, as in: {_EXAMPLE}")
    os.set_blocking(sys.stdin.fileno(), True)
    return io.FileIO(sys.stdin.fileno(), closefd=False)


@contextmanager
def _stopping_as_by_ctrl_c() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _saying_if_interrupted(text: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        progress.note(text)
        raise


def _wait_for(started: Broadcast) -> None:
    with progress.bar("To the hosts", None) as bar:

        def show(now: Broadcast) -> None:
            hosts = now.data["hosts"]
            on_course = hosts["waiting"] + hosts["receiving"] + hosts["ready"]
            bar.total = on_course * now.data["size"]
            bar.set_postfix_str(f"{hosts['ready']} of {on_course} ready", refresh=False)
            progress.move(bar, min(hosts["received_bytes"], bar.total))

        started.wait(on_update=show)


def _in_full(chosen: Broadcast) -> Json:
    return chosen.data | {"copies": chosen.hosts(), "relays": chosen.relays()}


def _standing(data: Json) -> str:
    hosts = data["hosts"]
    others = "".join(f", {hosts[state]:,} {state}" for state in _OTHER_STATES if hosts[state])
    return f"{hosts['ready']:,} of {count(hosts['total'], 'host')} ready{others}"


def _row(copy: Json) -> tuple[object, ...]:
    name, state, received = copy["name"], copy["state"], copy["received_bytes"]
    if received:
        return name, state, format_size(received), span(copy["seconds"]), copy["reason"]
    return name, state, "", "", "It had the file already." if state == "ready" else copy["reason"]


def _shown(data: Json, as_sent: bool = False) -> Iterator[str]:
    name, size = clean(data["name"]), format_size(data["size"]) + " so far" * (not data["sha256"])
    yield f"Broadcast {data['id']} of {name} ({size}) to {data['pool']}: {_standing(data)}."
    meant = "that meets the requirement " * bool(data["require"])
    empty = f"No host of that pool {meant}is in touch."
    yield from table(
        ("HOST", "STATE", "RECEIVED", "TIME", "NOTE"), map(_row, data["copies"]), empty
    )
    if data["relays"]:
        yield "Among the hosts that listen for peers:"
    for file in data["relays"]:
        yield from (f"  {line}" for line in relays.journey(file))
    if data["sha256"]:
        yield f"It is kept until {moment(data['expires_at'])}, for hosts that come later."
    if as_sent:
        entry = f'name = {json.dumps(name, ensure_ascii=False)}, sha256 = "{data["sha256"]}"'
        yield f"To use it in a batch.toml: files = [{{ {entry} }}]"


def _listed(listed: Iterable[Json]) -> Iterator[str]:
    rows = (
        (
            *(each["id"], each["name"], format_size(each["size"]), each["pool"], _standing(each)),
            moment(each["expires_at"]) if each["sha256"] else "still being sent",
        )
        for each in listed
    )
    empty = "You have no broadcasts. Start one with `batchyard broadcast FILE --pool NAME`."
    return table(("ID", "NAME", "SIZE", "POOL", "HOSTS", "KEPT UNTIL"), rows, empty)
