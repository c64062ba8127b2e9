"""A trial's report, and what to do about a batch that has paused itself."""

from collections.abc import Iterator
from itertools import islice

from batchyard.cli import printers
from batchyard.cli.text import clean, clean_lines, count, span, table
from batchyard.sdk import Batch
from batchyard.sdk.connection import Json
from batchyard.units import format_size


def stopped(batch: Batch) -> Iterator[str]:
    yield from printers.changed(batch.data)
    yield clean_lines(batch.reason)
    yield from details(batch)


def details(batch: Batch) -> Iterator[str]:
    """The report, while the rest of the jobs are held for it, and the ways to go on."""
    counts = batch.counts
    if batch.data.get("trial") and counts["held"] and counts["succeeded"] + counts["failed"]:
        yield ""
        yield from report(batch.trial_report())
    if not batch.data.get("paused_itself"):
        return
    id = clean(batch.id)
    if counts["failed"]:
        yield ""
        yield from printers.failures(batch.id, batch.failures())
    yield ""
    if not (counts["failed"] or counts["succeeded"]):  # Its jobs still have tries left.
        tried = (job for job in islice(batch.jobs(), 100) if job["exit_code"])
        for job in islice(tried, 1):
            yield f"Read a log:       {printers.log_command(id, job['name'])}"
    if counts["succeeded"]:
        yield f"Get the results:  batchyard fetch {id} results-{id}"
    go_on = "Run the rest:" if batch.reason_code == "trial_passed" else "Go on anyway:"
    yield f"{go_on}     batchyard resume {id}"
    yield f"Or change it:     batchyard cancel {id}; batchyard submit --again {id} [FLAGS]"


def report(data: Json) -> Iterator[str]:
    rows = (
        (
            job["name"],
            job["state"],
            span(job["elapsed_seconds"]),
            _size(job["peak_memory_bytes"]),
            _size(job["output_bytes"]),
        )
        for job in data["jobs"]
    )
    yield from table(("TRIAL JOB", "STATE", "TIME", "MEMORY", "OUTPUT"), rows, empty="")
    if not (whole := data["projection"]):
        return
    total = count(len(data["jobs"]) + data["remaining"], "job")
    yield (
        f"At this rate, all {total} take {span(whole['cpu_seconds'])} of processor time "
        f"and write {format_size(whole['output_bytes'])}."
    )
    if not whole["fits"]:
        yield "That is more than the quota has room for. See: batchyard quota"


def _size(size: int | None) -> str:
    return "" if size is None else format_size(size)
