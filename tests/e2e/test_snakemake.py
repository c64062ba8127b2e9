"""The real Snakemake, with agents whose sandboxes hide the work folder."""

import shutil
import signal
import sys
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
def sandboxes(verified_site):
    flags = ["--attribute", "sandboxed=true", "--no-kvm"]
    agents = [verified_site.start_agent(2, *flags, sandbox=True) for _ in range(2)]
    yield
    for agent in agents:
        agent.stop()


@pytest.fixture
def login(live, sandboxes):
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
    live.run([*SNAKEMAKE, "--cores", "2"], cwd=project(tmp_path / "local"))
    work = project(tmp_path / "pool")

    live.run([*HERE, *SANDBOXED], cwd=work, env=login)

    assert contents(tmp_path / "pool") == contents(tmp_path / "local")
    assert (work / "out/summary.txt").read_text() == "GRÖSSE: 2\n50 Größe\na run 1\n"
    assert len((work / "benchmarks/a.tsv").read_text().splitlines()) == 3
    batch = sdk.batch("last")
    assert (batch.state, batch.counts["succeeded"], batch.counts["total"]) == ("finished", 8, 8)
    name = next(job["name"] for job in batch.jobs() if job["params"]["rule"] == "count")
    needs = batch.job(name)["needs"]
    assert (needs["cpus"], needs["memory_bytes"], needs["runtime_seconds"]) == (2, 3 * 10**8, 300)
    assert "Nothing to be done" in live.run(HERE, cwd=work, env=login).stderr


def test_failures_reach_the_user_and_secrets_reach_no_host(live, login, sdk, tmp_path):
    (tmp_path / "Snakefile").write_text(FAILING)
    command = [*HERE, *SANDBOXED, "--keep-going", "--envvars", "COLOUR", "BATCHYARD_TOKEN"]

    done = live.run(command, cwd=tmp_path, env=login | {"COLOUR": "teal"}, check=False)

    assert done.returncode == 1
    assert "no root found" in done.stderr
    assert "it would take the value of API_KEY to a host" in done.stderr
    assert (tmp_path / "logs/doomed.log").read_text() == "no root found\n"
    made = {name for name in ("doomed", "second-try", "leaky") if (tmp_path / name).exists()}
    assert made == {"second-try"}
    variables = (tmp_path / "passed").read_text()
    assert "COLOUR=teal" in variables
    assert SECRET not in variables
    assert live.token not in variables
    assert sdk.batch("last").state == "finished"


def test_a_job_that_fits_no_host_says_so_and_ctrl_c_cancels_the_batch(live, login, sdk, tmp_path):
    rule = 'rule wide:\n    output: "wide"\n    threads: 64\n    shell: "touch {output}"\n'
    (tmp_path / "Snakefile").write_text(rule)
    run = Process(HERE, tmp_path / "snakemake.log", live.env | login)
    try:
        run.expect("Each job needs 64 CPUs")

        run.send_signal(signal.SIGINT)

        wait_for(lambda: run.poll() is not None, "Snakemake to end")
    finally:
        run.stop()
    assert sdk.batch("last").state == "cancelled"
