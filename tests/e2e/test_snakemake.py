"""The real Snakemake, with an agent whose sandbox hides the work folder."""

import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.e2e.site import Process, wait_for

SNAKEMAKE = [sys.executable, "-m", "snakemake", "--scheduler", "greedy"]
HERE = [*SNAKEMAKE, "--executor", "batchyard", "--jobs", "9"]
SANDBOXED = ["--batchyard-require", "host.sandboxed"]
SECRET = "open-sesame-123"

FAILING = """
envvars: "API_KEY"
rule all:
    input: "doomed", "second-try", "leaky", "passed"
rule doomed:
    output: "doomed"
    log: "logs/doomed.log"
    shell: "touch {output}; echo no root found > {log}; exit 3"
rule second_try:
    output: "second-try"
    retries: 1
    resources: mem_mb=lambda wildcards, attempt: 123 * attempt
    shell: "test {resources.mem_mb} = 246; touch {output}"
rule leaky:
    output: "leaky"
    params: key=os.environ["API_KEY"]
    shell: "echo {params.key} > {output}"
rule passed:
    output: "passed"
    shell: "env > {output}"
"""


@pytest.fixture(scope="module")
def sandbox(verified_site):
    flags = ["--attribute", "sandboxed=true", "--no-kvm"]
    agent = verified_site.start_agent(4, *flags, name="boxed", sandbox=True)
    yield
    agent.stop()


@pytest.fixture
def login(live, sandbox):
    return {"BATCHYARD_URL": live.url, "BATCHYARD_TOKEN": live.token, "API_KEY": SECRET}


def project(folder):
    shutil.copytree(Path(__file__).with_name("workflow"), folder / "work")
    (folder / "elsewhere").mkdir()
    (folder / "elsewhere/index.1").write_text("from outside\n")
    return folder / "work"


def contents(folder):
    varying = {".snakemake", "__pycache__", "benchmarks"}
    paths = (path for path in folder.rglob("*") if varying.isdisjoint(path.parts))
    return {str(p.relative_to(folder)): p.is_dir() or p.read_bytes() for p in paths}


def test_a_workflow_gives_the_files_of_a_local_run(live, login, sdk, tmp_path):
    local, work = project(tmp_path / "local"), project(tmp_path / "pool")

    with ThreadPoolExecutor() as meanwhile:
        reference = meanwhile.submit(live.run, [*SNAKEMAKE, "--cores", "2"], cwd=local)
        live.run([*HERE, *SANDBOXED, "--batchyard-tries", "2"], cwd=work, env=login)
    reference.result()

    assert contents(tmp_path / "pool") == contents(tmp_path / "local")
    assert (work / "out/summary.txt").read_text() == "GRÖSSE: 2\n50 Größe\na run 1\n"
    assert len((work / "benchmarks/a.tsv").read_text().splitlines()) == 3
    batch = sdk.batch("last")
    assert (batch.state, batch.counts["succeeded"], batch.counts["total"]) == ("finished", 8, 8)
    name = next(job["name"] for job in batch.jobs() if job["params"]["rule"] == "count")
    needs = batch.job(name)["needs"]
    assert (needs["cpus"], needs["memory_bytes"], needs["runtime_seconds"]) == (2, 3 * 10**8, 300)
    assert needs["tries"] == 2
    assert "Nothing to be done" in live.run(HERE, cwd=work, env=login).stderr


def test_failures_reach_the_user_and_secrets_reach_no_host(live, login, sdk, tmp_path):
    (tmp_path / "Snakefile").write_text(FAILING)
    command = [*HERE, *SANDBOXED, "--keep-going", "--envvars", "COLOUR", "BATCHYARD_TOKEN"]

    done = live.run(command, cwd=tmp_path, env=login | {"COLOUR": "teal"}, check=False)

    assert done.returncode == 1
    assert "On boxed: The command exited with status 3" in done.stderr
    assert "no root found" in done.stderr
    assert "it would take the value of API_KEY to a host" in done.stderr
    assert (tmp_path / "logs/doomed.log").read_text() == "no root found\n"
    made = {name for name in ("doomed", "second-try", "leaky") if (tmp_path / name).exists()}
    assert made == {"second-try"}
    variables = (tmp_path / "passed").read_text()
    assert "COLOUR=teal" in variables
    assert SECRET not in variables
    assert live.token not in variables
    batch = sdk.batch("last")
    failed = [batch.job(job["name"]) for job in batch.jobs("failed")]
    assert (batch.state, [len(job["attempts"]) for job in failed]) == ("finished", [1, 1])


def test_a_job_that_fits_no_host_says_so_and_ctrl_c_cancels_the_batch(live, login, sdk, tmp_path):
    rule = 'rule wide:\n    output: "wide"\n    threads: 64\n    shell: "touch {output}"\n'
    (tmp_path / "Snakefile").write_text(rule)
    # Tests that a shell runs in the background ignore the signal, and so would their children.
    command = ["env", "--default-signal=INT", *HERE]
    run = Process(command, tmp_path / "snakemake.log", live.env | login)
    try:
        run.expect("Each job needs 64 CPUs")

        run.send_signal(signal.SIGINT)

        wait_for(lambda: run.poll() is not None, "Snakemake to end")
    finally:
        run.stop()
    assert sdk.batch("last").state == "cancelled"
