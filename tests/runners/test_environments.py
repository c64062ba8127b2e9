"""Real agents build environments with uv, pip and micromamba, from packages on loopback."""

import shutil
import threading

import pytest

from batchyard.sdk import PausedItself
from tests.e2e.site import Site, wait_for
from tests.environments.packages import Packages
from tests.runners.harness import need


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    with Packages(tmp_path_factory.mktemp("packages")) as packages:
        yield packages


@pytest.fixture(scope="module")
def pool(tmp_path_factory, packages):
    """A host with the sandbox, and one without."""
    need("bwrap")
    with Site(tmp_path_factory.mktemp("site"), packages.variables | {"API_KEY": "hush"}) as site:
        site.token = site.add_user("submitter", "--scripts")
        site.start_agent(1, "--environments", "--peer", "127.0.0.1", name="boxed", sandbox=True)
        site.start_agent(1, "--peer", "127.0.0.1", name="plain")
        yield site
        assert "Traceback" not in site.server.output
        site.verify()


@pytest.fixture
def submit(pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def submit(text, script, on=None, file="requirements.txt", **keys):
        (tmp_path / file).write_text(text)
        keys |= {"require": f'host.name == "{on}"'} if on else {}
        return client.submit(env=file, command=["sh", "-ec", script], **keys)

    with pool.client(pool.token) as client:
        yield submit


def printed(batch):
    assert batch.wait(timeout=90).ok
    return [result.stdout.split() for result in batch.as_completed()]


def versions(batch):
    [lock] = batch.environment()["locks"]
    return {package["name"]: package["version"] for package in lock["packages"]}


def test_a_later_host_gets_the_locked_versions_and_a_cached_job_fetches_nothing(submit, packages):
    packages.add_wheel("fitter", "1.0", ["solver"])
    packages.add_wheel("solver", "1.0")
    script = "fitter; python3 -c 'import solver; print(solver.VERSION)'"
    first = submit("fitter", f"{script}; touch $VIRTUAL_ENV/x || echo read-only", on="boxed")
    assert printed(first) == [["1.0", "1.0", "read-only"]]
    packages.add_wheel("solver", "2.0")

    assert printed(submit("fitter", script, on="plain")) == [["1.0", "1.0"]]
    packages.requests.clear()
    assert printed(submit("fitter", script, array="1-4")) == [["1.0", "1.0"]] * 4
    assert packages.requests == []
    assert versions(first) == {"fitter": "1.0", "solver": "1.0"}
    assert printed(submit("fitter", script, on="plain", fresh_env=True)) == [["1.0", "2.0"]]


def test_a_host_that_resolved_other_versions_meanwhile_builds_again(submit, packages):
    packages.add_wheel("racer", "1.0")
    asked, release = threading.Event(), threading.Event()
    packages.before_download = lambda path: "1.0" in path and (asked.set(), release.wait(90))
    slow = submit("racer", "racer", on="boxed")
    assert asked.wait(90)
    packages.add_wheel("racer", "2.0")

    assert printed(submit("racer", "racer", on="plain")) == [["2.0"]]
    release.set()
    assert printed(slow) == [["2.0"]]


def test_a_package_that_does_not_exist_pauses_the_batch_until_it_does(submit, packages, pool):
    batch = submit("latecomer", "latecomer", array="1-3")

    with pytest.raises(PausedItself, match="not found: latecomer"):
        batch.wait(timeout=90)
    assert "latecomer was not found" in pool.cli("env", batch.id, token=pool.token).stdout
    wait_for(lambda: batch.refresh().counts["waiting"] == 3)
    packages.add_wheel("latecomer", "1.0")
    assert printed(batch.resume()) == [["1.0"]] * 3


def test_a_build_sees_no_secret_and_a_job_gets_what_conda_activates(submit, packages, pool):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed.")
    credential = pool.folder / "boxed/credential.json"
    look = f"echo ${{API_KEY:-no-key}} $(cat {credential} || echo no-file) > $PREFIX/seen\n"
    activate = "echo activating\nexport TOOL_HOME=$CONDA_PREFIX/share\n"
    files = {"etc/conda/activate.d/tool.sh": activate, "bin/.tool-post-link.sh": look}
    packages.add_conda("tool", "1.0", files=files)
    text, script = "dependencies: [tool]\nvariables: {MODE: fast}", "tool; echo $MODE $TOOL_HOME"

    boxed = submit(text, f"{script}; cat /env/seen", on="boxed", file="environment.yml")
    assert printed(boxed) == [["1.0", "fast", "/env/share", "no-key", "no-file"]]
    packages.add_conda("tool", "2.0")
    [(version, _, home)] = printed(submit(text, script, on="plain", file="environment.yml"))
    assert version == "1.0"
    assert home.startswith(str(pool.folder / "plain/environments"))


@pytest.mark.parametrize("host", ["boxed", "plain"])
def test_a_warm_worker_has_the_environment(pool, packages, tmp_path, monkeypatch, host):
    packages.add_wheel("sampler", "4.0")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "needs.txt").write_text("sampler")
    (tmp_path / "model.py").write_text("import sampler\ndef f(n): return n * sampler.VERSION")
    keys = {"env": "needs.txt", "warm": True, "require": f'host.name == "{host}"'}

    with pool.client(pool.token).open(function="model.py:f", **keys) as batch:
        assert [batch.map([1]), batch.map([2])] == [["4.0"], ["4.04.0"]]


def test_stages_have_the_environment_and_a_dataset(pool, packages, tmp_path, monkeypatch):
    packages.add_wheel("sieve", "1.0")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "requirements.txt").write_text("sieve")
    (tmp_path / "words").mkdir()
    (tmp_path / "words/first").write_text("hay\n")
    pool.cli("dataset", "add", "words", "words", token=pool.token, cwd=tmp_path)
    command = ["sh", "-ec", "sieve; cat words/first -"]
    stages = {host: {"command": command, "host": host} for host in ("plain", "boxed")}

    with pool.client(pool.token) as client:
        keys = {"env": "requirements.txt", "datasets": ["words"]}
        batch = client.submit(stages=stages, edges=[("plain", "boxed")], **keys)

        assert printed(batch) == [["1.0", "hay"] * 2, []]


def test_an_app_gets_its_environment_outside_the_sandbox(pool, packages, tmp_path):
    packages.add_wheel("plotter", "3.0")
    (tmp_path / "needs.txt").write_text("plotter")
    (tmp_path / "app.toml").write_text('name = "plot"\ncommand = ["plotter"]\nenv = "needs.txt"')
    pool.manage("addapp", tmp_path)

    batch = pool.client(pool.token).submit(app="plot", require='host.name == "boxed"')

    assert printed(batch) == [["3.0"]]
