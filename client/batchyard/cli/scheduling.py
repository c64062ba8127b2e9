"""Commands that ask why a batch waits, and move its deadline or its place."""

from collections.abc import Iterator
from functools import partial

import click

from batchyard.cli import forecasts, printers
from batchyard.cli.report import Report, json_option
from batchyard.cli.text import clean, clean_lines, count, moment
from batchyard.sdk import Client
from batchyard.sdk.connection import Json

SHOWN = 10
_HOSTS = {
    "fit": "can run its jobs",
    "reach": "beyond its reach",
    "owner": "kept for other apps or submitters",
    "scripts": "closed to submitters' own commands",
    "platform": "of a platform that the app lacks",
    "cpus": "with too few CPUs",
    "memory": "with too little memory",
    "disk": "with too little disk space",
    "gpus": "with too few GPUs",
    "runner": "without a runner for its image",
    "network": "closed to jobs that use the network",
    "keeping": "unable to provide its dataset or environment",
    "cache": "without room for its datasets",
    "requirement": "failing its requirement",
}


@click.command()
@click.argument("batch")
@click.argument("job", required=False)
@json_option
def why(batch: str, job: str | None) -> Report:
    """Say why a batch, or one of its jobs, is waiting."""
    found = Client().batch(batch)
    answer = found.why(job)
    if job is None:
        return Report(answer, partial(_why_batch, found.data))
    return Report(answer, lambda data: _why_job(found.job(job), data))


@click.command()
@click.argument("batch")
@click.argument("by", metavar="DURATION")
@json_option
def extend(batch: str, by: str) -> Report:
    """Move a batch's deadline by a time such as 90m or 2d."""
    return Report(Client().batch(batch).extend(by).data, _extended)


@click.command(context_settings={"ignore_unknown_options": True})  # So that -1 is a number.
@click.argument("batch")
@click.argument("number", type=int, metavar="N")
@json_option
def priority(batch: str, number: int) -> Report:
    """Order your own batches: higher goes first, and 0 is usual."""
    return Report(Client().batch(batch).set_priority(number).data, _prioritised)


def _extended(batch: Json) -> Iterator[str]:
    yield f"The deadline of batch {printers.title(batch)} is now {moment(batch['deadline'])}."


def _prioritised(batch: Json) -> Iterator[str]:
    yield f"Batch {printers.title(batch)} has priority {batch['priority']} among your batches."


def _why_batch(batch: Json, answer: Json) -> Iterator[str]:
    yield from printers.changed(batch)
    yield clean_lines(answer["reason"]) or "No job is waiting."
    if batch["state"] == "active" and batch["jobs"]["waiting"]:
        yield from _queue(answer)


def _why_job(job: Json, answer: Json) -> Iterator[str]:
    yield printers.job_state(job, answer["job_reason"])
    if job["state"] == "waiting":
        yield clean_lines(answer["reason"])
        yield from _queue(answer)


def _queue(answer: Json) -> Iterator[str]:
    start = answer["starts_at"]
    later = start and forecasts.seconds_until(start) > 1
    facts = {
        "ahead": [
            f"{clean(other['submitter'])}, with {count(other['jobs'], 'job')} waiting"
            for other in answer["ahead"]
        ],
        "yours first": [f"batch {printers.title(own)}" for own in answer["own_batches_ahead"]],
        "hosts": [
            f"{number:,} {_HOSTS.get(need, clean(need))}"
            for need, number in answer["hosts"].items()
        ],
        "requirement": [
            f"{count(each['hosts'], 'host')} with {clean(each['clause'])}"
            for each in answer.get("clauses", [])
        ],
        "next job": [f"in about {forecasts.until(start)}"] if later else [],
    }
    for label, lines in facts.items():
        rest = [f"and {len(lines) - SHOWN:,} more"] if len(lines) > SHOWN else []
        for number, line in enumerate([*lines[:SHOWN], *rest]):
            yield f"  {'' if number else label:<12} {line}"


COMMANDS = [why, extend, priority]
