"""How soon work starts and ends, through a real server and a real agent with two slots."""

import statistics
import time

from tests.benchmarks.measuring import Figure, Stopwatch, warm_up
from tests.e2e.site import Site, wait_for


def run(folder):
    with Site(folder) as site:
        token = site.add_user("submitter", "--scripts")
        site.start_agent(2)
        warm_up(site, token)

        times = [first_result(site, token) for _ in range(10)]
        yield Figure("submit to first result, median of 10", statistics.median(times), "s")
        yield Figure("submit to first result, worst of 10", max(times), "s", at_most=2)

        rates = [jobs_per_second(site, token, 2000) for _ in range(3)]
        yield Figure("2,000 jobs of true, worst of 3", min(rates), "jobs/s", at_least=100)

        yield from million(site, token)
        site.verify()


def first_result(site, token):
    """From starting the command line to its exit with the job done."""
    time.sleep(1.3)  # The agent goes idle, out of step with its heartbeat.
    with Stopwatch() as watch:
        site.cli("submit", "--wait", "--", "echo", "hello", token=token)
    return watch.seconds


def jobs_per_second(site, token, jobs):
    with Stopwatch() as watch:
        site.cli("submit", "--wait", "--array", f"1-{jobs}", "--", "true", token=token)
    assert site.client(token).batch("last").counts["succeeded"] == jobs
    return jobs / watch.seconds


def million(site, token):
    """Each job marks its start with a file, so a claim that has not yet run does not count."""
    mark = site.folder / "started"
    time.sleep(2)
    with Stopwatch() as watch:
        site.cli("submit", "--array", "1-1000000", "--", "touch", mark, token=token)
        answered = watch.lap()
        wait_for(mark.exists, "the first job")
    batch = site.client(token).batch("last")
    assert batch.counts["total"] == 1_000_000
    batch.cancel()
    yield Figure("--array 1-1000000 answers", answered, "s", at_most=1)
    yield Figure("--array 1-1000000 starts its first job", watch.seconds, "s", at_most=3)
