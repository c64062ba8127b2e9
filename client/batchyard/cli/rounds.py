"""Commands that feed an open batch from the shell."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import click

from batchyard.cli import printers
from batchyard.cli.report import Report, json_option
from batchyard.cli.submit import pairs
from batchyard.cli.text import clean, clean_lines, count
from batchyard.sdk import BatchyardError, Client
from batchyard.sdk.connection import Json
from batchyard.units import decimal_as_typed


@click.command()
@click.argument("batch")
@click.option("--name", metavar="NAME", help="What to call the job.")
@click.option("--param", "params", multiple=True, callback=pairs, metavar="K=V", help="A value.")
@click.option("--file", "files", multiple=True, metavar="PATH", help="A file, folder or glob.")
@click.option("--jobs", type=click.File("rb"), help="Many jobs, as a JSON array. - is stdin.")
@click.option("--wait", is_flag=True, help="Wait, and exit 0 only if these jobs succeed.")
@json_option
def add(
    batch: str,
    name: str | None,
    params: Json | None,
    files: tuple[str, ...],
    jobs: BinaryIO | None,
    wait: bool,
) -> Report:
    """Add a round of jobs to an open batch.

    It is one job, unless --jobs lists several, each with any of name, params and files.
    Then --param and --file are for each of them.
    """
    if name and jobs:
        raise click.UsageError("--name is for one job. With --jobs, give the names in that file.")
    listed = _array_in(jobs, parse_float=decimal_as_typed) if jobs else [{"name": name}]
    round = Client().attach(batch).add(listed, params=params, files=list(files) or None)
    if not wait:
        return Report(round.data, _added)
    tasks = round.results()
    ended = round.data | {"results": [task.data for task in tasks]}
    return Report(ended, _ended, ok=all(task.ok for task in tasks))


@click.command("map")
@click.argument("batch")
@click.argument("items", type=click.File("rb"))
@click.option("--shared", type=click.File("rb"), help="A JSON value that every task gets.")
@click.option("--groups", type=int, metavar="N", help="The number of tasks to make.")
@json_option
def map_items(batch: str, items: BinaryIO, shared: BinaryIO | None, groups: int | None) -> Report:
    """Run an open batch's command over a JSON array, and print the array of results."""
    given = _array_in(items), _value_in(shared) if shared else None
    results = Client().attach(batch).map(*given, groups)
    return Report({"results": results}, lambda data: [json.dumps(data["results"])])


@click.command()
@click.argument("batch")
@json_option
def close(batch: str) -> Report:
    """Close an open batch, or end a pipeline's sources. It finishes with its last job."""
    return Report(Client().batch(batch).close().data, _closed)


def _closed(batch: Json) -> Iterator[str]:
    yield from printers.changed(batch)
    if batch.get("is_pipeline") and not batch.get("finished_at"):
        yield "Its sources were told to end. It finishes once their items have passed."


def _value_in(file: BinaryIO, **options: Any) -> Any:
    try:
        return json.loads(file.read(), **options)
    except (ValueError, RecursionError) as error:
        raise BatchyardError("invalid", f"“{file.name}” is not valid JSON: {error}.") from None


def _array_in(file: BinaryIO, **options: Any) -> list[Any]:
    if not isinstance(value := _value_in(file, **options), list):
        raise BatchyardError("invalid", f"“{file.name}” must hold a JSON array, like [1, 2].")
    return value


def _added(round: Json) -> Iterator[str]:
    jobs = count(round["jobs"], "job")
    yield f"Added round {clean(round['number'])}, of {jobs}." if round["jobs"] else "No job to add."


def _ended(round: Json) -> Iterator[str]:
    for job in round["results"]:
        yield clean_lines(f"Job {job['name']} {job['state']}. {job['reason'] or ''}".rstrip())


COMMANDS = [add, map_items, close]
