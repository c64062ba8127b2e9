"""``batchyard webhook``."""

from collections.abc import Iterable, Iterator

import click

from batchyard.cli.report import Report, json_option
from batchyard.cli.text import clean, table
from batchyard.sdk import Client
from batchyard.sdk.connection import Json


@click.group()
@json_option
def webhook() -> None:
    """Have the server tell another program about your batches."""


@webhook.command()
@click.argument("url")
@click.option("--event", "events", multiple=True, metavar="EVENT", help="Only this; can repeat.")
@json_option
def add(url: str, events: tuple[str, ...]) -> Report:
    """Add a webhook, and show the secret that signs its messages."""
    return Report(Client().add_webhook(url, events), _added)


@webhook.command("list")
@json_option
def list_all() -> Report:
    """List your webhooks."""
    return Report(Client().webhooks(), _listed)


@webhook.command()
@click.argument("id", type=int)
@json_option
def remove(id: int) -> Report:
    """Remove a webhook."""
    Client().remove_webhook(id)
    return Report({"id": id, "deleted": True}, lambda _: [f"Removed webhook {id}."])


def _added(hook: Json) -> Iterator[str]:
    yield f"Added webhook {clean(hook['id'])} for {clean(hook['url'])}."
    yield "Check its signatures with this secret:"
    yield clean(hook["secret"])


def _listed(hooks: Iterable[Json]) -> Iterator[str]:
    rows = ((hook["id"], hook["url"], ", ".join(hook["events"])) for hook in hooks)
    empty = "You have no webhooks. Add one with `batchyard webhook add URL`."
    return table(("ID", "ADDRESS", "EVENTS"), rows, empty)
