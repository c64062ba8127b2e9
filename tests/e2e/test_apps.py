"""Apps, with their hooks run by the real worker."""

import gzip
import json
import zipfile
from pathlib import Path

from portal.examples import synthetic
from tests.e2e.site import wait_for


def test_fasta_app_replies_and_merges_its_tables(cli, sdk):
    Path("reads.fa.gz").write_bytes(gzip.compress(synthetic.fasta(25).encode()))

    params = ["--param", "fasta=reads.fa.gz", "--param", "per_job=10"]
    printed = cli("submit", "--app", "fasta-stats", *params, "--wait").stdout
    batch = sdk.batch("last")
    [package] = wait_for(batch.packages, "the finished batch's package")

    assert '"sequences": 25' in printed
    assert batch.counts["succeeded"] == batch.prepared["jobs"] == 3
    with zipfile.ZipFile(batch.download_package(package, "zips")) as archive:
        rows = [line.split("\t") for line in archive.read("stats.tsv").decode().splitlines()[1:]]
    assert [row[0] for row in rows] == [f"synthetic-{number}" for number in range(1, 26)]
    assert sum(int(row[1]) for row in rows) == batch.prepared["bases"]


def test_rejection_reaches_the_command_line(cli):
    Path("notes.txt").write_text("Not sequences at all.")

    done = cli(
        "submit", "--app", "fasta-stats", "--param", "fasta=notes.txt", "--wait", check=False
    )

    assert done.returncode == 1
    assert "This is not a FASTA file: line 1" in done.stdout + done.stderr


def test_sweep_runs_and_a_hooks_rejection_fails_its_job_alone(sdk):
    grid = {"infected": [10, 2_000_000], "r0": [0.5, 2]}

    results = list(sdk.submit(app="sir-epidemic", grid=grid).as_completed())

    summaries = [json.loads(result.read("summary.json")) for result in results if result.ok]
    assert sorted(round(summary["attack_rate"], 3) for summary in summaries) == [0, 0.797]
    reasons = [result.reason for result in results if not result.ok]
    assert ["more than the population" in reason for reason in reasons] == [True, True]


def test_scaffolded_app_installs_and_runs(live, cli):
    Path("poem.txt").write_text("one two\nthree\nfour five six\n")

    cli("new-app", "word-count")
    live.manage("addapp", Path("word-count").absolute())
    params = ["--param", "text=poem.txt", "--param", "lines=2"]
    batch = json.loads(cli("submit", "--app", "word-count", *params, "--wait", "--json").stdout)

    assert (batch["prepared"], batch["jobs"]["succeeded"]) == ({"parts": 2}, 2)


def test_slow_hooks_show_progress_and_hold_up_no_other_batch(live, sdk):
    Path("app.toml").write_text('name = "slow"\ncommand = ["true"]')
    Path("hooks.py").write_text(
        "import time\n"
        "def prepare_batch(batch):\n"
        "    batch.progress(0.5, 'thinking')\n"
        "    time.sleep(3600)\n"
    )
    live.manage("addapp", Path.cwd())
    slow = [sdk.submit(app="slow") for _ in range(5)]
    halfway = {"fraction": 0.5, "message": "thinking"}
    wait_for(lambda: sum(batch.refresh().progress == halfway for batch in slow) == 3, "progress")

    in_line = [batch.refresh() for batch in slow if batch.progress != halfway]
    assert [batch.reason_code for batch in in_line] == ["awaits_preparing"] * 2
    other = live.client(live.add_user("unhindered"))
    fasta = {"name": "one.fa", "content": ">one\nACGT\n"}
    assert other.submit(app="fasta-stats", files=[fasta]).wait().ok
    assert sdk.submit(app="sir-epidemic").wait().ok
    assert [batch.cancel().state for batch in slow] == ["cancelled"] * 5
