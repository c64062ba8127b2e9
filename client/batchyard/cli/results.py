"""Commands that bring logs and results back."""

import codecs
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial

import click

from batchyard.cli import printers
from batchyard.cli.report import Report, json_option
from batchyard.cli.text import clean_lines, count
from batchyard.names import LOG_NAMES
from batchyard.sdk import Batch, BatchyardError, Client, progress
from batchyard.sdk.connection import Json

_LOGS = tuple(LOG_NAMES)
_STILL_RUNNING = "Its logs arrive when the attempt ends."


@click.command()
@click.argument("batch")
@click.argument("job")
@click.option("--attempt", type=int, metavar="N", help="An earlier attempt, instead of the last.")
@click.option("--only", type=click.Choice(_LOGS), help="One log, with no headings.")
@json_option
def logs(batch: str, job: str, attempt: int | None, only: str | None) -> Report:
    """Show what a job printed. JOB is its name."""
    found = Client().batch(batch)
    return Report(found.job(job), partial(_print_logs, found, attempt, only))


def _print_logs(
    batch: Batch, number: int | None, only: str | None, job: Json
) -> Iterator[str | bytes]:
    attempt = _attempt(job, number)
    if attempt is None:
        yield from () if only else printers.unstarted(job)
        return
    files = {file["kind"]: file for file in attempt["files"] if file["kind"] in _LOGS}
    running = attempt["state"] == "running"
    if only:
        if running:
            progress.note(_STILL_RUNNING)
        yield from _log(batch.stream(files[only]) if only in files else ())
        return
    yield from printers.attempt(job, attempt)
    for kind in filter(files.__contains__, _LOGS):
        yield f"\n==> {kind} <=="
        yield from _log(batch.stream(files[kind]))
    if not files:
        yield _STILL_RUNNING if running else "It has printed nothing."


def _attempt(job: Json, number: int | None) -> Json | None:
    matching: list[Json] = [a for a in job["attempts"] if number in (None, a["number"])]
    if number is not None and not matching:
        had = count(len(job["attempts"]), "attempt")
        raise BatchyardError("not_found", f"Job “{job['name']}” has had {had}.")
    return matching[-1] if matching else None


def _log(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Exact bytes for a pipe or a file; for a terminal, text that cannot steer it."""
    if not sys.stdout.isatty():
        yield from blocks
        return
    for text in codecs.iterdecode(blocks, "utf-8", errors="replace"):
        yield clean_lines(text).encode(sys.stdout.encoding, errors="replace")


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


COMMANDS = [logs, fetch, packages]
