"""Jobs that do nothing, through a real agent with two slots, beside xargs and HyperQueue.

xargs runs before and after, so that whatever else the machine does slows them all alike.
"""

import os
import statistics
import subprocess
import sys

from tests.benchmarks.dispatch_costs import ServerCpu, cpu_seconds
from tests.benchmarks.measuring import Figure, Stopwatch, warm_up
from tests.e2e.site import Site

JOBS = int(os.environ.get("BENCH_JOBS", 10_000))
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 1))
HYPERQUEUE = "hyperqueue==0.27.0"
# With its defaults: two log files for each task, and no journal. Only the batch itself is timed.
THROUGH_HYPERQUEUE = """
import os, sys, time
from hyperqueue import Job
from hyperqueue.cluster import LocalCluster, WorkerConfig

def run(client, count):
    start, job = time.perf_counter(), Job()
    for _ in range(count):
        job.program(["/bin/true"])
    assert client.wait_for_jobs([client.submit(job)])
    return time.perf_counter() - start

os.mkdir(folder := os.path.abspath(f"server-{os.getpid()}"))
with LocalCluster(folder) as cluster:
    time.sleep(1)  # A worker that starts before the server is up fails.
    cluster.start_worker(WorkerConfig(cores=2))
    run(cluster.client(), 1)
    print(run(cluster.client(), int(sys.argv[1])))
"""


def run(folder):
    with Site(folder / "site") as site:
        python = install_hyperqueue(folder / "hyperqueue")
        token = site.add_user("submitter", "--scripts")
        agent, server = site.start_agent(2, "--no-sandbox"), ServerCpu(site)
        warm_up(site, token)
        before = cpu_seconds(agent.pid, jobs=False), server.seconds()
        times = {"xargs": [], "Batchyard": [], "HyperQueue": []}
        for _ in range(ROUNDS):
            times["xargs"].append(through_xargs())
            times["Batchyard"].append(through_batchyard(site, token))
        after = cpu_seconds(agent.pid, jobs=False), server.seconds()
        site.verify()
    if python:
        times["HyperQueue"] = [through_hyperqueue(python) for _ in range(ROUNDS)]
    times["xargs"].append(through_xargs())

    xargs = statistics.median(times.pop("xargs"))
    yield Figure(f"{JOBS:,} of /bin/true through xargs -P2 -n1", xargs, "s")
    for name, seconds in times.items():
        if seconds:
            median, target = statistics.median(seconds), 3 if name == "Batchyard" else None
            what = f"through {name}: {median:.1f} s, which is"
            yield Figure(what, median / xargs, "times", at_most=target)
    for name, start, end in zip(("agent", "server"), before, after, strict=True):
        yield Figure(f"the {name}'s CPU for each", 1000 * (end - start) / JOBS / ROUNDS, "ms")


def through_xargs():
    with Stopwatch() as watch:
        subprocess.run(["xargs", "-P2", "-n1", "/bin/true"], input=b"1\n" * JOBS, check=True)
    return watch.seconds


def through_batchyard(site, token):
    """From starting the command line to its exit with every job done."""
    with Stopwatch() as watch:
        site.cli("submit", "--wait", "--array", f"1-{JOBS}", "--", "/bin/true", token=token)
    assert site.client(token).batch("last").counts["succeeded"] == JOBS
    return watch.seconds


def install_hyperqueue(folder):
    """Returns the Python of an environment that has it, unless it cannot be installed."""
    python, uv = folder / "bin" / "python", [sys.executable, "-m", "uv"]
    for step in (
        ["venv", "--python", sys.executable, folder],
        ["pip", "install", "--python", python, "--only-binary", ":all:", HYPERQUEUE],
    ):
        done = subprocess.run([*uv, *step], capture_output=True, text=True)
        if done.returncode:
            print(f"  HyperQueue is left out, since it cannot be installed:\n{done.stderr}")
            return None
    return python


def through_hyperqueue(python):
    command = [python, "-c", THROUGH_HYPERQUEUE, str(JOBS)]
    done = subprocess.run(command, cwd=python.parents[1], capture_output=True, text=True)
    assert not done.returncode, done.stderr[:2000]
    return float(done.stdout.split()[-1])
