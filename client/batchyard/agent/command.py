"""The ``batchyard agent`` command."""

import json
import logging
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

import click

from batchyard.agent import machine as this_machine
from batchyard.agent.errors import Fatal
from batchyard.units import parse_size
from batchyard.version import __version__
from batchyard.wire import Machine

log = logging.getLogger("batchyard.agent")


def _explained(parse: Callable[[str], object]) -> Callable[[str], object]:
    """Show the parser's own advice, which click 8.2 would replace with the bad value."""

    def convert(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return convert


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"{text!r} is not a URL. Write it like https://batchyard.example.org.")
    return text.rstrip("/")


def _token(text: str) -> str:
    token = text.strip()
    if not (token.isascii() and token.isprintable()):
        raise ValueError("It has characters that no token has. Copy it again.")
    return token


def _attribute(text: str) -> tuple[str, this_machine.Attribute]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise ValueError(f"{text!r} is not KEY=VALUE. Write it like gpu=true.")
    return key.strip(), this_machine.typed_attribute(value.strip())


@click.command()
@click.option(
    "--url",
    type=_explained(_url),
    metavar="URL",
    envvar="BATCHYARD_URL",
    show_envvar=True,
    required=True,
    help="The portal's address.",
)
@click.option(
    "--token",
    type=_explained(_token),
    metavar="TOKEN",
    envvar="BATCHYARD_ENROLMENT_TOKEN",
    show_envvar=True,
    help="An enrolment token. Needed only the first time.",
)
@click.option(
    "--slots",
    type=click.IntRange(1, 4096),
    metavar="N",
    help="How many CPUs to offer.  [default: all]",
)
@click.option(
    "--work-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to keep the credential, cached inputs and jobs.  [default: a per-user folder]",
)
@click.option(
    "--allow-scripts",
    is_flag=True,
    help="Also run submitters' own commands. They run as you, with no sandbox.",
)
@click.option(
    "--no-sandbox",
    is_flag=True,
    expose_value=False,
    help="Changes nothing: jobs always run as you, with no sandbox.",
)
@click.option(
    "--attribute",
    "attributes",
    type=_explained(_attribute),
    metavar="K=V",
    multiple=True,
    help="A fact to publish about this host. true, false and numbers are typed.",
)
@click.option("--name", help="The host's name in the portal.  [default: its host name]")
@click.option(
    "--cache-size",
    type=_explained(parse_size),
    metavar="SIZE",
    default="20GB",
    show_default=True,
    help="How much disk cached inputs may take.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the host's id and pool as JSON.")
def agent(
    url: str,
    token: str | None,
    slots: int | None,
    work_dir: Path | None,
    allow_scripts: bool,
    attributes: tuple[tuple[str, this_machine.Attribute], ...],
    name: str | None,
    cache_size: int,
    as_json: bool,
) -> None:
    """Run a portal's jobs on this computer, until stopped."""
    if sys.platform == "win32":
        raise click.ClickException("The agent runs on Linux and macOS. On Windows, use WSL.")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    machine = Machine(
        name=name or socket.gethostname(),
        platform=this_machine.platform_name(),
        cpus=slots or this_machine.usable_cpus(),
        memory_bytes=this_machine.usable_memory(),
        allow_scripts=allow_scripts,
        attributes=this_machine.known_attributes() | dict(attributes),
        agent_version=__version__,
    )
    try:
        _serve(url, token, work_dir, machine, cache_size, as_json)
    except (Fatal, OSError) as error:
        raise click.ClickException(str(error)) from None


def _serve(
    url: str, token: str | None, path: Path | None, machine: Machine, cache_size: int, as_json: bool
) -> None:
    # These need POSIX, and the rest of the command line must load on Windows too.
    from batchyard.agent.enrolment import connect, identify
    from batchyard.agent.service import Service, on_stop_signal
    from batchyard.agent.workdir import WorkDir

    on_stop_signal(sys.exit)
    workdir = WorkDir(path) if path else WorkDir.first_free(url)
    if machine.allow_scripts:
        log.warning(
            "Warning: there is no sandbox. Submitters' commands run as your user, "
            "and can read and change whatever you can."
        )
    enrolled = identify(url, token, workdir, machine)
    if as_json:
        click.echo(json.dumps({"host": enrolled.host, "pool": enrolled.pool}))
    log.info(
        "Host %s of pool %s at %s. Slots: %s. Work folder: %s",
        *(enrolled.host, enrolled.pool, url, machine.cpus, workdir.path),
    )
    Service(connect(url, enrolled, workdir), workdir, machine, cache_size).run()
