"""The policy on the real system: the regulator's cost, and its promises through real agents."""

import signal
import statistics
import sys
import time
from pathlib import Path

from tests.benchmarks.measuring import Figure, Stopwatch, warm_up
from tests.e2e.site import Site, wait_for

ROOT = Path(__file__).parents[2]


def run(folder):
    yield from regulator_pass(folder / "pass")
    with Site(folder / "live") as site:
        one, three, other = (
            site.add_user(name, "--scripts", "--share", share)
            for name, share in (("one", "1"), ("three", "3"), ("other", "1"))
        )
        site.start_agent(2)
        frozen = site.start_agent(2)
        warm_up(site, site.add_user("first", "--scripts"))
        yield shares(site.client(one), site.client(three))
        yield small_behind_huge(site, site.client(one), site.client(other))
        yield frozen_host(site.client(other), frozen)
        site.verify()


def regulator_pass(folder):
    site = Site(folder)
    try:
        site.manage("verify")
        done = site.run([sys.executable, "-m", "tests.benchmarks.regulator_pass"], cwd=ROOT)
    finally:
        site.close()
    seconds = statistics.median(map(float, done.stdout.split()))
    yield Figure("regulator pass, 1,000 batches and 10,000 hosts", seconds, "s", at_most=1)


def shares(one, three):
    """From the moment that both have submitted, with no warm-up."""
    batches = [who.submit(command="sleep 0.2", array="1-100000") for who in (one, three)]
    time.sleep(30)
    small, large = (batch.refresh().counts["succeeded"] for batch in batches)
    for batch in batches:
        batch.cancel()
    error = abs(large / small / 3 - 1) * 100
    return Figure(
        f"shares 1:3 got {small} and {large} jobs in 30 s, off by", error, "%", at_most=10
    )


def small_behind_huge(site, busy, newcomer):
    """Each job logs its start. The small batch is sent while every slot is busy."""
    log = site.folder / "starts.log"

    def submit(who, word, jobs):
        return who.submit(command=["sh", "-c", f"echo {word} >> '{log}'; sleep 3"], array=jobs)

    huge = submit(busy, "huge", "1-100000")
    wait_for(lambda: log.exists() and len(log.read_text().split()) >= 8, "the second round of jobs")
    time.sleep(1)
    small = submit(newcomer, "small", "1-20")
    before = len(log.read_text().split())
    wait_for(lambda: "small" in log.read_text(), "the small batch")
    time.sleep(0.5)
    starts = log.read_text().split()[before:]
    huge.cancel()
    small.cancel()
    what = "20 jobs behind 100,000: others' jobs that started first"
    return Figure(what, starts.index("small"), "jobs", at_most=0)


def frozen_host(client, agent):
    """The target is three usual turnarounds, a pass of the regulator and the copy's own run."""
    batch = client.submit(command="sleep 2", array="1-16")
    wait_for(lambda: batch.refresh().counts["succeeded"] >= 4, "the first results")
    time.sleep(1)
    agent.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: batch.refresh().counts["succeeded"] >= 14, "the other host's jobs")
        with Stopwatch() as watch:
            assert batch.wait(timeout=120).ok
    finally:
        agent.send_signal(signal.SIGCONT)
    what = "a frozen host with two 2 s jobs delays the end by"
    return Figure(what, watch.seconds, "s", at_most=3 * 2 + 2 + 2)
