"""``batchyard dataset``."""

import shlex
from collections.abc import Iterable, Iterator
from functools import partial

import click

from batchyard.cli.asking import confirm_deleting
from batchyard.cli.report import Report, json_option
from batchyard.cli.text import clean, count, moment, table
from batchyard.sdk import Client
from batchyard.sdk.connection import Json
from batchyard.units import format_size


@click.group()
@json_option
def dataset() -> None:
    """Upload a folder once, for the jobs of many batches to read."""


@dataset.command()
@click.argument("name")
@click.argument("folder")
@click.option("--group", metavar="GROUP", help="Let this group's members use it too.")
@click.option(
    "--reach",
    metavar="home|campus|foreign",
    help="The farthest pool that their batches may take it to.  [default: campus]",
)
@json_option
def add(name: str, folder: str, group: str | None, reach: str | None) -> Report:
    """Add a dataset, or a new version of it. Only what the server lacks is sent."""
    return Report(Client().datasets.add(name, folder, group=group, reach=reach), _added)


@dataset.command("list")
@json_option
def list_all() -> Report:
    """List your datasets, and those of your groups."""
    return Report(list(Client().datasets), _listed)


@dataset.command()
@click.argument("name")
@click.option("--files", is_flag=True, help="List the files of the newest, or of NAME@VERSION.")
@json_option
def show(name: str, files: bool) -> Report:
    """Show a dataset's versions."""
    datasets = Client().datasets
    return Report(datasets.files(name), _files) if files else Report(datasets.get(name), _shown)


@dataset.command()
@click.argument("name")
@click.option("--old", is_flag=True, help="Delete all versions but the newest.")
@click.option("--force", is_flag=True, help="Cancel the batches that still use it.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
def delete(name: str, old: bool, force: bool, yes: bool) -> Report:
    """Delete a dataset, one version of it as NAME@VERSION, or its old versions."""
    datasets = Client().datasets
    full_name = datasets.get(name)["full_name"]
    if not yes:
        confirm_deleting(f"Delete {'the old versions of ' * old}{clean(name)}, for good?")
    numbers = datasets.delete(name, old=old, force=force)
    return Report({"full_name": full_name, "deleted": numbers}, partial(_deleted, old=old))


def _size_of(version: Json) -> str:
    return f"{count(version['file_count'], 'file')}, {format_size(version['bytes'])}"


def _added(added: Json) -> Iterator[str]:
    name, newest = clean(added["full_name"]), added["versions"][0]
    if added["is_new"]:
        sent = f"{count(added['sent_files'], 'file')}, {format_size(added['sent_bytes'])}"
        yield f"Added {name}, version {newest['number']}: {_size_of(newest)}. Sent {sent}."
    else:
        yield f"Nothing has changed. {name} stays at version {newest['number']}."
    yield f"Use it with: batchyard submit --dataset {shlex.quote(name)} …"


def _deleted(gone: Json, *, old: bool) -> Iterator[str]:
    name = clean(gone["full_name"])
    versions = ", ".join(f"{name}@{number}" for number in sorted(gone["deleted"]))
    if old and not versions:
        yield f"{name} has no old version, so nothing was deleted."
    else:
        yield f"Deleted {versions or f'the unfinished upload of {name}'}."


def _columns(version: Json) -> tuple[object, ...]:
    size, added = format_size(version["bytes"]), moment(version["created_at"])
    return version["number"], f"{version['file_count']:,}", size, added


def _listed(datasets: Iterable[Json]) -> Iterator[str]:
    rows = (
        (
            d["full_name"],
            d["owner"],
            *(_columns(d["versions"][0]) if d["versions"] else ["unfinished"]),
        )
        for d in datasets
    )
    empty = "You have no datasets. Add one with `batchyard dataset add NAME FOLDER`."
    return table(("NAME", "OWNER", "VERSION", "FILES", "SIZE", "ADDED"), rows, empty)


def _shown(dataset: Json) -> Iterator[str]:
    yield f"Dataset {clean(dataset['full_name'])}, owned by {clean(dataset['owner'])}."
    if dataset["group"]:
        yield f"Members of {clean(dataset['group'])} may use it (reach: {dataset['reach']})."
    rows = ((*_columns(version), version["digest"][:12]) for version in dataset["versions"])
    empty = "Its upload is unfinished. Add it again to go on."
    yield from table(("VERSION", "FILES", "SIZE", "ADDED", "DIGEST"), rows, empty)


def _files(files: Iterable[Json]) -> Iterator[str]:
    rows = ((f["name"], format_size(f["size"]), f["sha256"][:12]) for f in files)
    return table(("FILE", "SIZE", "SHA-256"), rows, "It has no whole version yet.")
