"""Commands that look at batches and steer them."""

from collections.abc import Callable
from contextlib import suppress

import click

from batchyard.cli import printers
from batchyard.cli.report import Report, json_option
from batchyard.cli.waiting import wait_for
from batchyard.sdk import Batch, BatchyardError, Client
from batchyard.units import parse_duration


@click.command()
@click.argument("batch", required=False)
@json_option
def status(batch: str | None) -> Report:
    """Show a batch, or list them all."""
    if batch is None:
        return Report((each.data for each in Client().batches()), printers.batches)
    return Report(Client().batch(batch).data, printers.batch)


@click.command()
@click.argument("batch")
@click.option("--timeout", type=parse_duration, metavar="10m", help="Stop waiting after this long.")
@json_option
def wait(batch: str, timeout: int | None) -> Report:
    """Wait for a batch; exit 0 only if every job succeeded."""
    return wait_for(Client().batch(batch), timeout)


@click.command()
@click.argument("batch")
@click.option("--state", type=click.Choice(printers.JOB_STATES), help="Only jobs in this state.")
@json_option
def jobs(batch: str, state: str | None) -> Report:
    """List a batch's jobs."""
    return Report(Client().batch(batch).jobs(state), printers.jobs)


def _action(act: Callable[[Batch], Batch], help: str) -> click.Command:
    @click.command(act.__name__, help=help)
    @click.argument("batch")
    @json_option
    def command(batch: str) -> Report:
        return Report(act(Client().batch(batch)).data, printers.changed)

    return command


@click.command()
@click.argument("batch")
@click.option("--off", is_flag=True, help="Let it expire after all.")
@json_option
def keep(batch: str, off: bool) -> Report:
    """Exempt a batch from expiry."""
    return Report(Client().batch(batch).set_keep(not off).data, printers.kept)


@click.command()
@click.argument("batch")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def delete(batch: str, yes: bool) -> Report:
    """Delete a batch and its files, for good."""
    client = Client()
    doomed = client.batch(batch)
    frees = _frees_bytes(client, doomed)
    loss = printers.loss(doomed.data, frees)
    if not (yes or _agrees(f"This deletes {loss}\nDelete it?")):
        raise BatchyardError("not_confirmed", "Nothing was deleted. Answer y, or pass --yes.")
    doomed.delete()
    outcome = {"id": doomed.id, "deleted": True, "freed_bytes": frees}
    return Report(outcome, lambda _: [f"Deleted {loss}"])


def _frees_bytes(client: Client, batch: Batch) -> int | None:
    for row in client.me()["usage"]:
        if row["kind"] == "batch" and str(row["id"]) == str(batch.id):
            return int(row["frees_bytes"])
    return None


def _agrees(question: str) -> bool:
    with suppress(click.Abort):  # Nobody is there to ask, as under cron.
        return click.confirm(question, err=True)
    click.echo(err=True)
    return False


COMMANDS = [
    status,
    wait,
    jobs,
    _action(Batch.pause, "Start no more of a batch's jobs."),
    _action(Batch.resume, "Let a paused batch go on."),
    _action(Batch.cancel, "Stop a batch, keeping its results so far."),
    _action(Batch.retry, "Run a batch's failed jobs again."),
    keep,
    delete,
]
