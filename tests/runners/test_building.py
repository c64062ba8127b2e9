"""The steps of a build, in the real sandbox and without a server."""

import hashlib

import pytest

from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.environments import diagnosis, workshop
from batchyard.agent.environments.indexes import Indexes
from batchyard.agent.environments.installing import Installer
from batchyard.agent.environments.tools import Tools
from batchyard.agent.environments.workshop import OverLimit, StepFailed, Workshop
from batchyard.agent.runners.base import Job
from batchyard.agent.runners.sandbox import Sandbox
from batchyard.blueprints import Blueprint
from tests.environments.packages import Packages
from tests.environments.steps import installed
from tests.runners.harness import need

TOOLS = Tools.find(allowed=True, network=False)


@pytest.fixture
def shop(tmp_path):
    need("bwrap")
    job = Job(Task(Attempt("1", tmp_path), None, {}, 0), "test:1", lambda line: None)
    sandbox = Sandbox(tmp_path / "work", [])
    return Workshop(job, tmp_path / "work/env", "/env", 10**8, sandbox, TOOLS.paths, lambda: None)


@pytest.fixture
def packages(tmp_path):
    with Packages(tmp_path / "packages") as packages:
        yield packages


def install(shop, url, *lines, tools=TOOLS, pins=()):
    indexes = Indexes([f"--index-url {url}/simple"], variables={"UV_HTTP_RETRIES": "0"})
    return Installer(shop, tools, indexes, Blueprint(list(lines))).install(list(pins)).packages


def test_without_uv_pip_keeps_to_the_pins_and_they_add_nothing(shop, packages):
    for name, version in [("fitter", "1.0"), ("fitter", "1.0+cpu"), ("extra", "1.0")]:
        packages.add_wheel(name, version)
    pins, tools = installed(fitter="1.0", extra="1.0"), Tools(has_python=True)

    assert install(shop, packages.url, "fitter", tools=tools, pins=pins) == installed(fitter="1.0")


def test_uv_tells_a_pinned_version_from_its_local_variant(shop, packages):
    packages.add_wheel("fitter", "1.0")
    packages.add_wheel("fitter", "1.0+cpu")

    for pins in (installed(fitter="1.0"), installed(fitter="1.0+cpu")):
        assert install(shop, packages.url, "fitter", pins=pins) == pins


def test_a_hash_is_checked(shop, packages):
    right = hashlib.sha256(packages.add_wheel("fitter", "1.0").read_bytes()).hexdigest()

    assert install(shop, packages.url, f"fitter==1.0 --hash=sha256:{right}")
    with pytest.raises(StepFailed):
        install(shop, packages.url, f"fitter==1.0 --hash=sha256:{'0' * 64}")


def test_an_index_that_is_down_is_the_hosts_trouble(shop, tmp_path):
    with Packages(tmp_path / "gone") as gone:
        pass

    with pytest.raises(StepFailed):
        install(shop, gone.url, "fitter")

    assert diagnosis.of(shop.end_of_log()).own_trouble


@pytest.mark.parametrize(
    ("script", "seconds", "said"),
    [("head -c 4000000 /dev/zero > /tmp/big", 3600, "over the 1 MB"), ("true", 0, "was stopped")],
)
def test_a_build_is_bounded(shop, monkeypatch, script, seconds, said):
    shop.size_limit = 10**6
    monkeypatch.setattr(workshop, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(workshop, "BUILD_SECONDS", seconds)

    with pytest.raises(OverLimit, match=said):
        shop.run(["sh", "-c", f"{script}; sleep 600"], {})
