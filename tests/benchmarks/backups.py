"""A running site of a million job rows is watched, backed up, and restored into another."""

import os
import subprocess
import sys
from contextlib import closing

import psutil
import requests

from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import SERVER, Site


def run(folder):
    backup = folder / "site.tar"
    with closing(Site(folder / "site")) as site:
        token = site.add_user("admin", "--admin")
        site.run([sys.executable, "-m", "tests.benchmarks.big_site"])
        site.start()
        yield Figure(
            "/metrics answers, best of 5", min(scrape(site, token) for _ in range(5)), "ms"
        )
        yield from timed(site, "backup", backup)
    yield Figure("its size", backup.stat().st_size / 1e6, "MB")
    with closing(Site(folder / "copy")) as copy:
        yield from timed(copy, "restore", backup)
        copy.manage("verify")


def scrape(site, token):
    answer = requests.get(f"{site.url}/metrics", headers={"Authorization": f"Bearer {token}"})
    answer.raise_for_status()
    return answer.elapsed.total_seconds() * 1000


def timed(site, command, backup):
    with Stopwatch() as watch:
        child = subprocess.Popen(
            [*SERVER, command, backup], env=site.env, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    peak = usage.ru_maxrss * (1 if psutil.MACOS else 1024) / 1e6
    yield Figure(f"{command} of 1,000,000 jobs and their attempts", watch.seconds, "s", at_most=300)
    yield Figure(f"{command}, peak memory", peak, "MB", at_most=300)
