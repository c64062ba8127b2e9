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

from tests.benchmarks import dispatch_hosts
from tests.benchmarks.measuring import Figure
from tests.e2e.site import Site

ROOT = Path(__file__).parents[2]
RUNS = ("fifty", "one", "rows", "batches", "hosts")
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


def run(folder):
    chosen = set(os.environ.get("BENCH_RUNS", ",".join(RUNS)).split(","))
    if unknown := chosen - set(RUNS):
        sys.exit(f"BENCH_RUNS has no {unknown.pop()!r}. Choose from: {', '.join(RUNS)}.")
    database = "PostgreSQL" if os.environ.get("DATABASE_URL") else "SQLite"
    if "one" in chosen:
        rate = measure(folder / "one", size=1).jobs_per_second
        yield Figure(f"{database}, 1 job a request", rate, "req/s", at_least=200)
    if chosen == {"one"}:
        return
    base = measure(folder / "fifty")
    yield Figure(f"{database}, 50 jobs a request", base.jobs_per_second, "jobs/s", at_least=4500)
    for name, tenfold in {"rows": 10 * base.rows, "batches": 2000, "hosts": 80}.items():
        if name in chosen:
            rate = measure(folder / name, **{name: tenfold}).jobs_per_second
            what = f"ten times the {name} ({tenfold:,}): {rate:,.0f} jobs/s, which is"
            yield Figure(what, 100 * rate / base.jobs_per_second, "%", at_least=80)


def measure(folder, *, size=50, batches=200, hosts=8, rows=0):
    """A job counts when its result is accepted, so a request at 1 job counts only if it has one."""
    seconds = float(os.environ.get("BENCH_SECONDS", 60))
    site = Site(folder)
    try:
        token = site.manage("addhost").stdout.split()[-1]
        site.run([sys.executable, "-m", "tests.benchmarks.dispatch_site", batches, rows], cwd=ROOT)
        site.start()
        start = time.monotonic() + WARM_UP_SECONDS
        end = start + seconds
        exchanges = dispatch_hosts.drive(site.url, token, hosts=hosts, size=size, until=end)
        site.stop()
        assert "Traceback" not in site.server.output, site.server.output
        site.verify()
        counted = site.run([sys.executable, "-m", "django", "shell", "-v0", "-c", COUNT])
    finally:
        site.close()
        shutil.rmtree(folder)
    rows, succeeded, outputs = json.loads(counted.stdout)
    accepted = sum(count for _, count in exchanges)
    assert (succeeded, outputs) == (accepted, 2 * accepted)
    return Result(sum(count for at, count in exchanges if start <= at < end) / seconds, rows)
