"""Big files and many files, through the command line, a real server and a real agent.

It needs about 20 GB of free disk.
"""

import filecmp
import os
import shutil
import subprocess
import time
import zipfile

from tests.benchmarks.measuring import Figure, MemoryWatch, Stopwatch, warm_up
from tests.e2e.site import CLIENT, Process, Site, wait_for

BIG_BYTES = 3_000_000_000
HOUR = 3600


def run(folder):
    yield from big_file(folder / "big")

    few, many = (many_files(folder / f"files-{count}", count) for count in (7_000, 70_000))
    yield Figure("a zip of 70,000 files becomes jobs", many["jobs"], "s", at_most=60)
    yield Figure("their outputs are packaged", many["package"], "s", at_most=60)
    yield from tenfold("70,000 files against 7,000", few, many)

    few, many = (many_rows(folder / f"rows-{count}", count) for count in (100_000, 1_000_000))
    yield Figure("a table of 1,000,000 rows becomes jobs", many["jobs"], "s")
    yield from tenfold("1,000,000 rows against 100,000", few, many)


def tenfold(what, few, many):
    for step in (step for step in few if step != "memory"):
        yield Figure(f"{what}: time to {step}", many[step] / few[step], "times", at_most=12)
    yield Figure(f"{what}: peak memory", many["memory"] / few["memory"], "times", at_most=2)


def ready(site):
    token = site.add_user("submitter", "--scripts", "--quota", "100GB")
    agent = site.start_agent(2)
    warm_up(site, token)
    agent.stop()
    return token


def big_file(folder):
    with Site(folder) as site:
        token, big = ready(site), folder / "big.bin"
        with big.open("wb") as file:
            file.writelines(os.urandom(10_000_000) for _ in range(BIG_BYTES // 10_000_000))
        os.sync()
        with Stopwatch() as hashing:
            subprocess.run(["sha256sum", big], check=True, capture_output=True)
        submit = ["submit", "--file", big, "--output", "copy", "--", "cp", big.name, "copy"]

        with MemoryWatch(site) as memory:
            with Stopwatch() as up:
                site.cli(*submit, token=token)
            agent = site.start_agent(2)
            assert site.client(token).batch("last").wait(timeout=HOUR).ok
            agent.stop()
            os.sync()
            with Stopwatch() as down:
                site.cli("fetch", "last", "results", token=token)
        assert filecmp.cmp(big, folder / "results" / "1" / "copy", shallow=False)
        shutil.rmtree(folder / "results")

        yield Figure("sha256sum of 3 GB", BIG_BYTES / 1e6 / hashing.seconds, "MB/s")
        for way, watch in (("upload", up), ("download", down)):
            share = hashing.seconds / watch.seconds
            yield Figure(f"3 GB {way}, speed against sha256sum", share, "times", at_least=0.5)
        yield Figure("3 GB up and down, most that a process grew", memory.growth, "MB", at_most=100)
        yield resumed(site, token, big, submit)
        site.verify()
    shutil.rmtree(folder)


def resumed(site, token, big, submit):
    """Kill the client and the server half-way, and count the bytes that go up after that."""
    with big.open("r+b") as file:
        file.write(b"another file")

    def partial():
        return [path for path in (site.data / "incoming").iterdir() if path.is_file()]

    login = {"BATCHYARD_URL": site.url, "BATCHYARD_TOKEN": token}
    client = Process([*CLIENT, *submit], site.folder / "submit.log", site.env | login)
    wait_for(lambda: any(p.stat().st_size > BIG_BYTES / 2 for p in partial()), "half the file")
    client.kill()
    site.kill()
    [half] = partial()
    kept, inode = half.stat().st_size, half.stat().st_ino
    site.start()
    site.cli(*submit, token=token)

    # The server only ever appends, so if the stored file is that same one, the rest alone was sent.
    stored = {path.stat().st_ino for path in (site.data / "files").glob("*/*")}
    sent = BIG_BYTES - kept if inode in stored and not partial() else BIG_BYTES
    return Figure("killed half-way, the part sent afterwards", sent / BIG_BYTES, "", at_most=0.5)


def many_files(folder, count):
    with Site(folder) as site:
        token = ready(site)
        with zipfile.ZipFile(folder / "inputs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for number in range(count):
                archive.writestr(f"samples/{number}.txt", f"sample {number}\n" * 50)
        submit = ["submit", "--each", "inputs.zip", "--output", "out", "--", "cp", "{input}", "out"]

        with MemoryWatch(site) as memory:
            with Stopwatch() as listing:
                site.cli(*submit, token=token)
                batch = site.client(token).batch("last")
                poll(lambda: batch.refresh().state != "preparing")
            assert (batch.state, batch.counts["total"]) == ("active", count)
            site.start_agent(2)
            poll(lambda: batch.refresh().done)
            with Stopwatch() as packaging:
                [package] = poll(batch.packages)
            batch.download_package(package, folder / "packages")

        [path] = (folder / "packages").iterdir()
        subprocess.run(["unzip", "-tq", path], check=True, capture_output=True)
        with zipfile.ZipFile(path) as archive:
            assert len(archive.namelist()) == count + 1
            assert archive.read("17.txt/out") == b"sample 17\n" * 50
        site.verify()
    return {"jobs": listing.seconds, "package": packaging.seconds, "memory": memory.peak}


def many_rows(folder, count):
    with Site(folder) as site:
        token = ready(site)
        with (folder / "runs.csv").open("w") as table:
            table.write("name,alpha,seed\n")
            table.writelines(f"run-{n},{n / 7:.4f},{n}\n" for n in range(count))
        submit = ["submit", "--table", "runs.csv", "--", "echo", "{alpha}", "{seed}"]
        with MemoryWatch(site) as memory, Stopwatch() as listing:
            site.cli(*submit, token=token)
        assert site.client(token).batch("last").counts["total"] == count
    return {"jobs": listing.seconds, "memory": memory.peak}


def poll(condition):
    """Like `wait_for`, but slow enough to leave the two cores to the server."""
    return wait_for(lambda: condition() or time.sleep(0.05), "the batch", HOUR)
