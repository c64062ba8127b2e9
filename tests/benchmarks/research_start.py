"""From submitting a job to its first instruction, with and without a dataset and an environment.

The dataset is 5 GB of random bytes, or as BENCH_DATASET says: 1 file for each MB, of which ten
are big. It takes three times that much disk. The agent is sandboxed.
"""

import os
import statistics
import time

from batchyard.units import format_size, parse_size
from tests.benchmarks.measuring import Figure, Stopwatch, warm_up
from tests.benchmarks.research_software import tiny_environment
from tests.e2e.site import Site

BYTES = parse_size(os.environ.get("BENCH_DATASET", "5GB"))
BIG_FILES, SMALL_BYTES = 10, 10_000
PAIRS, MANY = 21, 200
_BLOCK = 10**7


def run(folder):
    files = fill(source := folder / "db")
    with Site(folder / "site") as site, tiny_environment(folder) as environment:
        token = site.add_user("ada", "--scripts", "--quota", str(2 * BYTES))
        flags = ("--no-kvm", "--environments", "--cache-size", str(2 * BYTES))
        site.start_agent(2, *flags, sandbox=True)
        warm_up(site, token)
        client, both = site.client(token), {"datasets": "db", "env": environment}

        with Stopwatch() as watch:
            client.datasets.add("db", source)
        yield Figure(f"Adding {format_size(BYTES)} in {files:,} files", watch.seconds, "s")
        with Stopwatch() as watch:
            start_of(client, **both)
        yield Figure("The first job, with the download and the build", watch.seconds, "s")
        require_both(client, site, both)

        pairs = [(start_of(client), start_of(client, **both)) for _ in range(PAIRS)]
        bare, laden = map(statistics.median, zip(*pairs, strict=True))
        yield Figure(f"A job starts without them, median of {PAIRS}", 1000 * bare, "ms")
        yield Figure("A job starts with both", 1000 * laden, "ms")
        yield Figure("The ratio", laden / bare, "times", at_most=1.5)

        times = [seconds_for_many(client, **keys) for keys in ({}, both, both, {})]
        ratio = (times[1] + times[2]) / (times[0] + times[3])
        yield Figure(f"{MANY} jobs that do nothing, with both over without", ratio, "times")

        (source / "small/0/0").write_bytes(os.urandom(SMALL_BYTES))
        sent = client.datasets.add("db", source)["sent_bytes"]
        yield Figure("Sent for a version with one new file", sent / 1000, "kB", at_most=10)
        yield Figure("The first job of that version starts", start_of(client, **both), "s")
        site.manage("verify")


def fill(folder):
    small = BYTES // 10**6 - BIG_FILES
    for number in range(small):
        (path := folder / f"small/{number % 50}/{number}").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(SMALL_BYTES))
    size = (BYTES - small * SMALL_BYTES) // BIG_FILES
    for number in range(BIG_FILES):
        with (folder / f"part-{number}").open("wb") as file:
            for start in range(0, size, _BLOCK):
                file.write(os.urandom(min(_BLOCK, size - start)))
    return small + BIG_FILES


def printed(batch):
    [result] = batch.as_completed()
    assert result.ok, result
    return result.stdout


def require_both(client, site, keys):
    """A job does see all the bytes and the package, and is in the sandbox."""
    script = f"python3 -c 'import greeter' && ! test -e {site.data} && "
    script += "find db -type f -exec cat {{}} + | wc -c"
    seen = int(printed(client.submit(command=["sh", "-c", script], **keys)))
    assert seen == client.datasets.get("db")["versions"][0]["bytes"] > 0.99 * BYTES


def start_of(client, **keys):
    began = time.time()
    return float(printed(client.submit(command=["date", "+%s.%N"], **keys))) - began


def seconds_for_many(client, **keys):
    with Stopwatch() as watch:
        assert client.submit(command=["true"], array=f"1-{MANY}", **keys).wait().ok
    return watch.seconds
