"""docs/software.md, followed to the letter on two hosts that have neither NumPy nor R.

It installs real packages, so it needs micromamba, and a way to PyPI and conda-forge.
"""

import csv
import json
import math
from contextlib import contextmanager

from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site
from tests.environments.packages import Packages
from tests.guides import Guide

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@contextmanager
def tiny_environment(folder):
    """The path of a requirements.txt that hosts can build during the block, on loopback."""
    with Packages(folder / "packages") as packages:
        packages.add_wheel("greeter", "1.0")
        path = folder / "requirements.txt"
        path.write_text(f"--index-url {packages.url}/simple\ngreeter\n")
        yield path


def run(folder):
    with Site(folder / "site") as site:
        token = site.add_user("ada", "--scripts")
        _start_bare_hosts(site)
        client, guide = site.client(token), Guide("software.md")
        for command in (["python3", "-c", "import numpy"], ["Rscript", "--version"]):
            assert not client.submit(command=command).wait().ok, f"The hosts can run {command}."

        with Stopwatch() as watch:
            guide.follow(site, token, folder / "numpy", "A Python sweep that needs NumPy")
        yield Figure("Guide: the NumPy sweep, with its builds", watch.seconds, "s")
        yield _right("NumPy", _right_fits(folder / "numpy/fits", client.batch("last")))

        with Stopwatch() as watch:
            guide.follow(site, token, folder / "r", "An R sweep that needs R itself")
        yield Figure("Guide: the R sweep, with its builds", watch.seconds, "s")
        yield _right("R", _right_curves(folder / "r/curves", client.batch("last")))

        with Stopwatch() as watch:
            assert client.submit(folder / "r/batch.toml").wait().ok
        yield Figure("The R sweep again, from the hosts' caches", watch.seconds, "s")
        site.verify()


def _start_bare_hosts(site):
    usual = site.env
    site.env = usual | {"PATH": SYSTEM_PATH}
    for _ in range(2):
        site.start_agent(1, "--no-kvm", "--environments", sandbox=True)
    site.env = usual


def _right(sweep, count):
    return Figure(f"Guide: right results of the {sweep} sweep", count, "jobs", at_least=4)


def _locked(batch, name):
    [lock] = batch.environment()["locks"]
    return next(package["version"] for package in lock["packages"] if package["name"] == name)


def _right_fits(folder, batch):
    """The sizes are day² + 1, whose residuals are worked out by hand."""
    numpy = _locked(batch, "numpy")
    return sum(
        json.loads((folder / f"{degree}/results/fit.json").read_text())
        == {"residual": residual, "numpy": numpy}
        for degree, residual in enumerate([174, 14, 0, 0])
    )


def _right_curves(folder, batch):
    right, version = 0, _locked(batch, "r-base")
    for name, rate in {"slow": 0.1, "medium": 0.5, "fast": 1, "faster": 2}.items():
        rows = csv.DictReader((folder / name / "results/curve.csv").read_text().splitlines())
        sizes = [float(row["size"]) for row in rows]
        expected = [100 / (1 + 99 * math.exp(-rate * day)) for day in range(11)]
        same = all(math.isclose(*pair) for pair in zip(sizes, expected, strict=True))
        right += same and f"R version {version} " in (folder / name / "stdout.txt").read_text()
    return right
