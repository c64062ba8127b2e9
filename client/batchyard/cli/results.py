"""Commands that bring results back."""

from dataclasses import asdict

import click

from batchyard.cli import printers
from batchyard.cli.report import Report, json_option
from batchyard.sdk import Client, progress


@click.command()
@click.argument("batch")
@click.argument("folder")
@click.option("--force", is_flag=True, help="Write over another batch's results in FOLDER.")
@json_option
def fetch(batch: str, folder: str, force: bool) -> Report:
    """Download results; run again, it takes only what is new."""
    found = Client().batch(batch)
    fetched = found.fetch(folder, force=force)
    unfinished = sum(found.counts[state] for state in ("waiting", "running", "held"))
    summary = asdict(fetched) | {"folder": str(fetched.folder), "unfinished_jobs": unfinished}
    return Report(summary, printers.fetched)


@click.command()
@click.argument("batch")
@click.option("--now", is_flag=True, help="First package the results that are new.")
@click.option("--download", metavar="FOLDER", help="Save those that are not there yet.")
@json_option
def packages(batch: str, now: bool, download: str | None) -> Report:
    """List or download a batch's zips of results."""
    found = Client().batch(batch)
    if now and not found.package_now():
        progress.note("The new package is still being made. Look again in a while.")
    listed = found.packages()
    if download is not None:
        listed = [p | {"path": str(found.download_package(p, download))} for p in listed]
    return Report(listed, printers.packages)


@click.command()
@click.argument("batch")
@json_option
def provenance(batch: str) -> None:
    """Print, as JSON, what it takes to repeat a batch that has ended."""
    for block in Client().batch(batch).stream_provenance():
        click.echo(block, nl=False)


COMMANDS = [fetch, packages, provenance]
