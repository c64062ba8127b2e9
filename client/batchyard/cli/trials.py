"""A trial's report, and what to do about a batch that has paused itself."""

from collections.abc import Iterator

from batchyard.cli import printers
from batchyard.cli.text import clean, clean_lines, count, span, table
from batchyard.sdk import Batch
from batchyard.sdk.connection import Json
from batchyard.sdk.following import HELD_FOR_LIMITS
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
    groups = batch.failures() if counts["failed"] or batch.reason_code in HELD_FOR_LIMITS else []
    if groups:
        yield ""
        yield from printers.failures(batch.id, groups)
    yield ""
    if not groups:
        yield from failing_log(batch)
    if str(batch.reason_code).startswith("env_"):
        yield f"Read the log:     batchyard env {id}"
    if counts["succeeded"]:
        yield f"Get the results:  batchyard fetch {id} results-{id}"
    go_on = "Run the rest:" if batch.reason_code == "trial_passed" else "Go on anyway:"
    if flags := dict.fromkeys(
        filter(None, (printers.NEW_LIMITS.get(group["cause"]) for group in groups))
    ):
        yield f"Give new limits:  batchyard retry {id} {' '.join(flags)}"
    if batch.reason_code != "jobs_held":
        yield f"{go_on}     batchyard resume {id}"
    yield f"Or change it:     batchyard cancel {id}; batchyard submit --again {id} [FLAGS]"


def failures(batch: Batch, groups: list[Json]) -> Iterator[str]:
    if groups or not batch.data.get("failing_job"):
        yield from printers.failures(batch.id, groups)
    else:
        yield "No job has used up its tries."
        yield clean_lines(batch.reason)
        yield from failing_log(batch)


def failing_log(batch: Batch) -> Iterator[str]:
    if job := batch.data.get("failing_job"):
        yield f"Read a log:       {printers.log_command(clean(batch.id), job)}"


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
