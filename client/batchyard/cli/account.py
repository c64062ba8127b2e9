"""Commands about you and what the server offers."""

import os
import sys
from pathlib import Path

import click

from batchyard.cli import site_printers
from batchyard.cli.report import Report, json_option
from batchyard.cli.text import clean
from batchyard.sdk import BatchyardError, Client, credentials, progress


@click.command()
@click.argument("url")
@click.option("--token", help="Instead of typing it, or piping it in.")
@json_option
def login(url: str, token: str | None) -> Report:
    """Check a token, and save it for later commands."""
    url = credentials.server_url(url)
    token = (token or _ask_token(url)).strip()
    if not token:
        raise BatchyardError(
            "bad_token", f"No token was given. Make one at {url}, under API tokens."
        )
    me = Client(url, token).me()
    credentials.save(credentials.Credentials(url, token))
    for name in filter(os.environ.get, ("BATCHYARD_URL", "BATCHYARD_TOKEN")):
        progress.note(f"{name} is set, and overrides this login until you unset it.")
    if not me.get("may_submit", True):
        progress.note(f"This account is a volunteer's. To submit, ask for access at {url}.")
    return Report(me, lambda _: [f"Logged in to {url} as {clean(me['username'])}."])


def _ask_token(url: str) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.buffer.readline().decode("utf-8-sig", errors="replace")
    return str(
        click.prompt(f"Token (make one at {url}, under API tokens)", hide_input=True, err=True)
    )


@click.command()
@click.option("--request", "wanted", metavar="50GB", help="Ask the admins for this much in all.")
@click.option("--why", metavar="TEXT", help="What you need it for.")
@json_option
def quota(wanted: str | None, why: str | None) -> Report:
    """Show what uses your disk quota, or ask for more."""
    if wanted is not None:
        return Report(Client().request_quota(wanted, why or ""), site_printers.quota_request)
    if why is not None:
        raise click.UsageError("--why goes with --request, such as --request 50GB.")
    return Report(Client().me(), site_printers.quota)


@click.command()
@click.option("--attributes", is_flag=True, help="Show what --require can ask of each.")
@json_option
def hosts(attributes: bool) -> Report:
    """List the computers in the pool."""
    printer = site_printers.host_attributes if attributes else site_printers.hosts
    return Report(Client().hosts(), printer)


@click.command()
@json_option
def apps() -> Report:
    """List the apps that you can run."""
    return Report(Client().apps(), site_printers.apps)


@click.command("new-app")
@click.argument("folder", type=click.Path(path_type=Path))
@json_option
def new_app(folder: Path) -> Report:
    """Start an app of your own from a working example."""
    from batchyard.apps import scaffold

    try:
        scaffold(folder)
    except FileExistsError:
        raise BatchyardError("exists", f"“{folder}” already exists. Name a new folder.") from None
    lines = [
        f"Made {clean(folder)}. Start with its app.toml.",
        f"An admin installs it with: batchyard-server addapp {clean(folder)}",
    ]
    return Report({"folder": str(folder)}, lambda _: lines)


COMMANDS = [quota, hosts, apps, login, new_app]
