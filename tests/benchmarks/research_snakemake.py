"""docs/snakemake.md, followed to the letter on two hosts, and what each job costs.

BENCH_JOBS sets the width of the fan-out that is timed.
"""

import os

from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site
from tests.guides import Guide

JOBS = int(os.environ.get("BENCH_JOBS", 200))
LINKS = 10
SHAPES = f"""
rule wide:
    input: expand("part/{{n}}", n=range({JOBS}))
rule part:
    output: "part/{{n}}"
    shell: "touch {{output}}"
rule link:
    input: lambda wildcards: [f"link/{{int(wildcards.n) - 1}}"] * (wildcards.n != "1")
    output: "link/{{n}}"
    shell: "touch {{output}}"
"""


def run(folder):
    with Site(folder / "site") as site:
        token = site.add_user("ada", "--scripts")
        for _ in range(2):
            site.start_agent(2, "--no-kvm", sandbox=True)
        yield from _guide(site, token, folder)
        yield from _costs(site, token, folder / "shapes")
        site.verify()


def _files(folder):
    paths = (path for path in folder.rglob("*") if ".snakemake" not in path.parts)
    return {(path.relative_to(folder), path.read_bytes()) for path in paths if path.is_file()}


def _guide(site, token, folder):
    guide, pool, local = Guide("snakemake.md"), folder / "pool", folder / "local"
    for each in (pool, local):
        guide.follow(site, token, each, "The workflow")
    site.run(["snakemake", "--cores", "2"], cwd=local)
    with Stopwatch() as watch:
        guide.follow(site, token, pool, "Run it")
    differing = _files(pool) ^ _files(local)
    guide.follow(site, token, pool, "Run what is missing")
    differing |= _files(pool) ^ _files(local)
    again, first = site.client(token).batches()
    hosts = {job["host"] for job in first.jobs()}
    yield Figure("Guide: Snakemake", watch.seconds, "s")
    yield Figure("Guide: jobs in its one batch", first.counts["succeeded"], "jobs", 7, 7)
    yield Figure("Guide: hosts that ran them", len(hosts), "hosts", at_least=2)
    yield Figure("Guide: files that differ from a local run's", len(differing), "files", at_most=0)
    yield Figure("Guide: jobs run for what was missing", again.counts["total"], "jobs", 3, 3)


def _costs(site, token, folder):
    folder.mkdir()
    (folder / "Snakefile").write_text(SHAPES)
    login = {"BATCHYARD_URL": site.url, "BATCHYARD_TOKEN": token}

    def seconds(target):
        command = ["snakemake", target, "--executor", "batchyard", "--jobs", JOBS]
        with Stopwatch() as watch:
            site.run(command, cwd=folder, env=login)
        return watch.seconds

    one, rest = seconds("link/1"), seconds(f"link/{LINKS + 2}")
    yield Figure("Snakemake: each further job of a chain", (rest - one) / LINKS, "s", at_most=1)
    yield Figure(f"Snakemake: a fan-out of {JOBS} empty jobs", seconds("wide"), "s")
