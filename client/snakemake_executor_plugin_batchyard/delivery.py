"""Putting what a job has made where Snakemake expects it."""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

from snakemake.benchmark import BenchmarkRecord, write_benchmark_records

from batchyard.names import path_fault
from batchyard.sdk import downloads
from batchyard.sdk.connection import Connection
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.results import Result, remote_file
from snakemake_executor_plugin_batchyard.parcels import PLACEHOLDER, Parcel
from snakemake_executor_plugin_batchyard.steps import RESULTS


def deliver(
    parcel: Parcel, result: Result, connection: Connection, advance: Callable[[int], object]
) -> None:
    """Nothing takes its place until all has arrived. What the job did not make stays missing."""
    with ExitStack() as stack:
        staged: dict[str, Path] = {}
        # An open batch also collects a results.json, which may have been one of the inputs.
        for file in (file for file in result.files if file["name"].startswith(f"{RESULTS}/")):
            name, inner = _product_of(file["name"], parcel)
            if name not in staged:
                staged[name] = _beside(parcel.products[name], stack)
            path = staged[name] / inner
            downloads.save(connection, remote_file(file), path, advance)
            if file.get("executable"):
                downloads.allow_running(path)
            if path.name == PLACEHOLDER:
                path.unlink()
        for name in staged.keys() & parcel.benchmarks.keys():
            _write_benchmark(staged[name], parcel.benchmarks[name], result)
        for name, path in staged.items():
            if path.is_dir():
                shutil.rmtree(parcel.products[name], ignore_errors=True)
            path.replace(parcel.products[name])


def _product_of(output: str, parcel: Parcel) -> tuple[str, PurePosixPath]:
    """A host can write only to the paths that the rule has named."""
    path = PurePosixPath(output.removeprefix(f"{RESULTS}/"))
    for each in () if path_fault(output) else (path, *path.parents):
        if str(each) in parcel.products:
            return str(each), path.relative_to(each)
    raise BatchyardError("bad_name", f"The job left {output!r}, which its rule does not name.")


def _beside(path: Path, stack: ExitStack) -> Path:
    """A place on the same disk, from which a rename takes a file or a folder to ``path``."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=".batchyard-", dir=path.parent))
    return Path(folder, path.name)


def _write_benchmark(path: Path, job: Any, result: Result) -> None:
    """From the times that bash took of each repeat, and the memory that the agent measured."""
    records, peak = [], result.peak_memory_bytes
    for line in path.read_text().replace(",", ".").splitlines():
        seconds, user, system = map(float, line.split())
        record = BenchmarkRecord(
            running_time=max(seconds, 0.001),
            max_rss=peak and peak / 2**20,
            cpu_time=user + system,
            cpu_usage=100 * (user + system),
        )
        record.data_collected, record.jobid, record.rule_name = True, job.jobid, job.rule.name
        for name in ("wildcards", "params", "resources", "input", "threads"):
            setattr(record, name, getattr(job, name))
        records.append(record)
    extended = job.dag.workflow.output_settings.benchmark_extended
    write_benchmark_records(records, str(path), extended)


def restore_logs(parcel: Parcel, stderr: str) -> None:
    """Write the log files of a job that failed, which its script has printed."""
    if not parcel.logs:
        return
    _, *parts = re.split(f"\n==> ({'|'.join(map(re.escape, parcel.logs))}) <==\n", stderr)
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        parcel.logs[name].parent.mkdir(parents=True, exist_ok=True)
        parcel.logs[name].write_text(text, encoding="utf-8")
