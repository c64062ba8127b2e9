"""Whole lives of jobs over HTTP: each is given its row, matched, handed out and reported.

Every run has a site of its own, on PostgreSQL if DATABASE_URL is set. For tuning, BENCH_SECONDS
shortens the runs, and BENCH_RUNS chooses among them, as in BENCH_RUNS=fifty,hosts.
"""

import json
import os
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks import dispatch_agent, dispatch_hosts, dispatch_idle
from tests.benchmarks.dispatch_costs import ServerCpu, row_bytes
from tests.benchmarks.measuring import Figure
from tests.e2e.site import Site

ROOT = Path(__file__).parents[2]
RUNS = ("fifty", "one", "rows", "batches", "hosts", "agent", "idle")
SECONDS = float(os.environ.get("BENCH_SECONDS", 60))
WARM_UP_SECONDS = 3
COUNT = """
import json
from scheduler.models import Job, Output
succeeded = Job.objects.filter(state="succeeded")
print(json.dumps([Job.objects.count(), succeeded.count(), Output.objects.count()]))
"""


@dataclass
class Result:
    jobs_per_second: float
    rows: int  # Of jobs, at the end.
    cpu_ms: float  # The server's, for each request.
    row_bytes: dict[str, float]


def run(folder):
    chosen = set(os.environ.get("BENCH_RUNS", ",".join(RUNS)).split(","))
    if unknown := chosen - set(RUNS):
        sys.exit(f"BENCH_RUNS has no {unknown.pop()!r}. Choose from: {', '.join(RUNS)}.")
    database = "PostgreSQL" if os.environ.get("DATABASE_URL") else "SQLite"
    if "one" in chosen:
        one = measure(folder / "one", size=1)
        yield Figure(f"{database}, 1 job a request", one.jobs_per_second, "req/s", at_least=200)
        yield Figure("the server's CPU for a request of 1", one.cpu_ms, "ms")
    if chosen & {"fifty", "rows", "batches", "hosts"}:
        yield from at_fifty(folder, database, chosen)
    if "agent" in chosen:
        yield from dispatch_agent.run(folder / "agent")
    if "idle" in chosen:
        yield from dispatch_idle.run(folder / "idle", SECONDS)


def at_fifty(folder, database, chosen):
    base = measure(folder / "fifty")
    yield Figure(f"{database}, 50 jobs a request", base.jobs_per_second, "jobs/s", at_least=4500)
    yield Figure("the server's CPU for a request of 50", base.cpu_ms, "ms")
    sizes = base.row_bytes
    finished = sizes["Job"] + sizes["Attempt"] + 2 * sizes["Output"]
    yield Figure("a finished job's rows, with its attempt, output and log", finished, "bytes")
    for name, tenfold in {"rows": 10 * base.rows, "batches": 2000, "hosts": 80}.items():
        if name in chosen:
            rate = measure(folder / name, **{name: tenfold}).jobs_per_second
            what = f"ten times the {name} ({tenfold:,}): {rate:,.0f} jobs/s, which is"
            yield Figure(what, 100 * rate / base.jobs_per_second, "%", at_least=80)


def measure(folder, *, size=50, batches=200, hosts=8, rows=0):
    """A job counts when its result is accepted, so a request at 1 job counts only if it has one."""
    site = Site(folder)
    try:
        token = site.manage("addhost").stdout.split()[-1]
        site.run([sys.executable, "-m", "tests.benchmarks.dispatch_site", batches, rows], cwd=ROOT)
        server = ServerCpu(site.start())
        cpu = server.seconds()
        start = time.monotonic() + WARM_UP_SECONDS
        end = start + SECONDS
        exchanges = dispatch_hosts.drive(site.url, token, hosts=hosts, size=size, until=end)
        cpu = server.seconds() - cpu
        site.stop()
        assert "Traceback" not in site.server.output, site.server.output
        site.verify()
        counted = site.run([sys.executable, "-m", "django", "shell", "-v0", "-c", COUNT])
        sizes = row_bytes(site)
    finally:
        site.close()
        shutil.rmtree(folder)
    rows, succeeded, outputs = json.loads(counted.stdout)
    accepted = sum(count for _, count in exchanges)
    assert (succeeded, outputs) == (accepted, 2 * accepted)
    rate = sum(count for at, count in exchanges if start <= at < end) / SECONDS
    return Result(rate, rows, 1000 * cpu / len(exchanges), sizes)
