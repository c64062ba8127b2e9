"""Commands that look at batches and steer them."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import click

from batchyard.cli import pipelines, printers, relays, steps, timing, trials
from batchyard.cli.asking import confirm_deleting
from batchyard.cli.report import Report, json_option
from batchyard.cli.waiting import wait_for
from batchyard.sdk import Batch, BatchyardError, Client
from batchyard.units import parse_duration


@click.command()
@click.argument("batch", required=False)
@click.option("--shared", is_flag=True, help="List the batches that others share with you.")
@json_option
def status(batch: str | None, shared: bool) -> Report:
    """Show a batch, or list them all."""
    if batch is None:
        listed = (each.data for each in Client().batches(shared=shared))
        return Report(listed, printers.shared_batches if shared else printers.batches)
    found = Client().batch(batch)
    details = (timing.details(found), steps.chain(found.data), trials.details(found))
    lines = chain(
        printers.batch(found.data), *details, relays.details(found), pipelines.details(found)
    )
    return Report(found.data, lambda _: lines)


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
@click.option("--search", metavar="TEXT", help="Only jobs with these words or NAME=VALUE pairs.")
@click.option("--cause", metavar="CAUSE", help="Only jobs that failed so; `failures` lists them.")
@click.option("--sort", metavar="KEY", help="name, state, runtime or a parameter; -KEY reverses.")
@json_option
def jobs(batch: str, **query: str | None) -> Report:
    """List a batch's jobs."""
    return Report(Client().batch(batch).jobs(**query), printers.jobs)


@click.command()
@click.argument("batch")
@json_option
def failures(batch: str) -> Report:
    """Group a batch's failed and held jobs by cause."""
    found = Client().batch(batch)
    return Report(found.failures(), partial(trials.failures, found))


@click.command()
@click.argument("batch")
@json_option
def trial(batch: str) -> Report:
    """Show what a batch's trial took, and what all its jobs will."""
    return Report(Client().batch(batch).trial_report(), trials.report)


@click.command()
@click.argument("batch")
@json_option
def history(batch: str) -> Report:
    """List what has happened to a batch, and who did it."""
    return Report(Client().batch(batch).events(), printers.history)


@click.command()
@click.argument("batch")
@click.option("--cause", metavar="CAUSE", help="Only jobs that failed so; `failures` lists them.")
@click.option("--memory", metavar="2GB", help="Memory per job, from now on.")
@click.option("--cpus", type=int, metavar="N", help="Processors per job, from now on.")
@click.option("--disk", metavar="20GB", help="Disk per job, from now on.")
@click.option("--gpus", type=int, metavar="N", help="GPUs per job, from now on.")
@click.option("--time-limit", metavar="12h", help="How long a job may run, from now on.")
@click.option("--resumable", metavar="GLOB", multiple=True, help="A job's checkpoint files.")
@json_option
def retry(batch: str, cause: str | None, resumable: tuple[str, ...], **needs: Any) -> Report:
    """Run a batch's failed and held jobs again."""
    found = Client().batch(batch)
    if cause and not any(found.jobs(cause=cause)):
        detail = f"No failed job has the cause “{cause}”. See: batchyard failures {found.id}"
        raise BatchyardError("not_found", detail)
    found.retry(cause, resumable=list(resumable) or None, **needs)
    return Report(found.data, printers.changed)


@click.command()
@click.argument("batch")
@click.argument("group")
@click.option("--full", is_flag=True, help="Let them pause, retry, cancel and delete it too.")
@click.option("--stop", is_flag=True, help="Share it with the group no longer.")
@json_option
def share(batch: str, group: str, full: bool, stop: bool) -> Report:
    """Let a group see a batch and fetch its results."""
    if full and stop:
        raise click.UsageError("Give --full or --stop, not both.")
    found = Client().batch(batch)
    changed = found.unshare(group) if stop else found.share(group, full)
    return Report(changed.data, printers.shared)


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
    loss = printers.loss(doomed.data, frees) + steps.dependants(doomed.data)
    if not yes:
        confirm_deleting(f"This deletes {loss}\nDelete it?")
    doomed.delete()
    outcome = {"id": doomed.id, "deleted": True, "freed_bytes": frees}
    return Report(outcome, lambda _: [f"Deleted {loss}"])


def _frees_bytes(client: Client, batch: Batch) -> int | None:
    for row in client.me()["usage"]:
        if row["kind"] == "batch" and str(row["id"]) == str(batch.id):
            return int(row["frees_bytes"])
    return None


COMMANDS = [
    status,
    wait,
    jobs,
    failures,
    trial,
    history,
    _action(Batch.pause, "Start no more of a batch's jobs."),
    _action(Batch.resume, "Let a paused batch go on."),
    _action(Batch.proceed, "Let a step go on with what succeeded in the batch before it."),
    _action(Batch.cancel, "Stop a batch, keeping its results so far."),
    retry,
    share,
    keep,
    delete,
]
