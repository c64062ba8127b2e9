"""docs/blast.md, followed to the letter on two hosts, and how steps bear time and size.

It needs BLAST+. BENCH_GATHERED sets the number of outputs that are gathered.
"""

import os
import shutil
import statistics
import sys

from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site
from tests.guides import Guide

GATHERED = int(os.environ.get("BENCH_GATHERED", 10_000))
OUTPUTS_EACH = 100


def run(folder):
    if not shutil.which("blastp"):
        sys.exit("This benchmark needs BLAST+. On Debian: apt install ncbi-blast+")
    with Site(folder / "blast") as site:
        token = site.add_user("ada", "--scripts")
        for _ in range(2):
            site.start_agent(1, "--no-kvm", sandbox=True)
        client = site.client(token)
        yield from _guide(site, token, folder / "blast-guide")
        yield _handover(client)
        yield from _wide_gather(client)
        site.verify()


def _guide(site, token, folder):
    with Stopwatch() as watch:
        Guide("blast.md").follow(site, token, folder)
    direct, merged = (
        (folder / name).read_text().splitlines() for name in ("direct.tsv", "merged/1/all-hits.tsv")
    )
    differing = len(set(enumerate(direct)) ^ set(enumerate(merged)))
    found = len({line.split()[0] for line in merged})
    _merge, search = site.client(token).batches()
    hosts = {job["host"] for job in search.jobs()}
    yield Figure("Guide: BLAST, with its direct run", watch.seconds, "s")
    yield Figure("Guide: hosts that searched", len(hosts), "hosts", at_least=2)
    yield Figure("Guide: queries with merged hits", found, "", at_least=500)
    yield Figure(f"Guide: of {len(direct):,} direct hits, differing", differing, "lines", at_most=0)


def _handover(client):
    """The two jobs print the time of one clock. The first is held back until both are submitted."""
    gaps = []
    for _ in range(9):
        gate = client.open(command="true")
        first = client.submit(command="date +%s.%N", after=gate)
        second = client.submit(command=["sh", "-c", "cat stdout.txt; date +%s.%N"], from_=first)
        gate.close()
        [result] = second.as_completed()
        ended, started = map(float, result.stdout.split())
        gaps.append(started - ended)
    return Figure("From a job's end to the start of the next step's", statistics.median(gaps), "s")


def _wide_gather(client):
    write = f"for n in $(seq {OUTPUTS_EACH}); do echo {{index}} $n > $n.txt; done"
    jobs = f"1-{GATHERED // OUTPUTS_EACH}"
    first = client.submit(command=["sh", "-c", write], array=jobs, outputs="*.txt").wait()
    before = client.me()["used_bytes"]
    with Stopwatch() as watch:
        command = ["sh", "-c", 'cat "$@" | sort -u | wc -l', "sh", "{inputs}"]
        [result] = client.submit(command=command, gather=first).as_completed()
    charged = client.me()["used_bytes"] - before - len(result.stdout)
    yield Figure(f"Gathering {GATHERED:,} small outputs", watch.seconds, "s")
    yield Figure("Of those, seen by the job", int(result.stdout), "files", at_least=GATHERED)
    yield Figure("Charged for them a second time", charged, "bytes", at_most=0)
