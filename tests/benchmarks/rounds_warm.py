"""What warm workers save: short jobs on one slot, of a Python program that is slow to start."""

import inspect
import statistics

from batchyard import worker
from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site

JOBS = 200
LOAD_SECONDS = 0.1
FILES = {
    "worker.py": inspect.getsource(worker),
    "model.py": f"import time\ntime.sleep({LOAD_SECONDS})\ndef same(item):\n    return item\n",
    "items.json": "[1]",
    "shared.json": "null",
}


def run(folder, jobs=JOBS):
    for runner in ("plain", "sandbox"):
        with Site(folder / f"warm-{runner}") as site:
            token = site.add_user("submitter", "--scripts")
            site.start_agent(1, sandbox=runner == "sandbox")
            with site.client(token) as client:
                for warm in (False, True):
                    what = f"{runner}, {'warm' if warm else 'cold'}"
                    own, whole = measure(client, jobs, warm)
                    yield Figure(f"{what}: a job's time in its slot, median", 1000 * own, "ms")
                    yield Figure(f"{what}: {jobs} jobs that load for {LOAD_SECONDS} s", whole, "s")


def measure(client, jobs, warm):
    files = [{"name": name, "content": text} for name, text in FILES.items()]
    keys = {"command": "python3 worker.py model.py:same", "outputs": "results.json"}
    with Stopwatch() as watch:
        batch = client.submit(files=files, array=f"1-{jobs}", warm=warm, **keys).wait()
    assert batch.ok
    return statistics.median(job["elapsed_seconds"] for job in batch.jobs()), watch.seconds
