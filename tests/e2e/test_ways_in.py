"""A newcomer's script and table, by the command line, the SDK and curl."""

import csv
import json
import shutil
import zipfile
from pathlib import Path
from textwrap import dedent

import pytest

SQUARE = '#!/bin/sh\necho "{\\"square\\": $(($1 * $1))}" > out.json\n'


def write_inputs(rows):
    Path("square.sh").write_text(SQUARE)
    Path("runs.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(1, rows + 1)))


def test_thousand_rows_run_on_two_agents_and_are_fetched_once(cli):
    write_inputs(1000)

    flags = ["--file", "square.sh", "--table", "runs.csv", "--output", "out.json", "--wait"]
    cli("submit", *flags, "--", "./square.sh", "{n}")
    first = json.loads(cli("fetch", "last", "results", "--json").stdout)
    Path("results/7/out.json").unlink()
    second = json.loads(cli("fetch", "last", "results", "--json").stdout)

    assert (first["new_files"], second["new_files"]) == (3000, 1)
    for n in range(1, 1001):
        assert json.loads(Path(f"results/{n}/out.json").read_text()) == {"square": n * n}
    rows = list(csv.DictReader(Path("results/results.csv").read_text("utf-8-sig").splitlines()))
    assert [int(row["square"]) for row in rows] == [n * n for n in range(1, 1001)]
    assert {row["host"] for row in rows} == {"host-1", "host-2"}


def test_five_lines_of_the_sdk_do_the_same(live):
    write_inputs(5)
    script = """
        import batchyard
        batch = batchyard.Client().submit(
            command="./square.sh {n}", files="square.sh", table="runs.csv", outputs="out.json")
        print(sorted(result.name for result in batch.as_completed() if result.ok))
        batch.fetch("results")
    """
    login = {"BATCHYARD_URL": live.url, "BATCHYARD_TOKEN": live.token}

    done = live.run(["python3", "-c", dedent(script)], cwd=Path.cwd(), env=login)

    assert done.stdout == "['1', '2', '3', '4', '5']\n"
    assert Path("results/5/out.json").read_text() == '{"square": 25}\n'


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_one_curl_submits_and_another_downloads(live, sdk):
    write_inputs(5)
    curl = ["curl", "--fail", "--noproxy", "*", "-H", f"Authorization: Bearer {live.token}"]
    form = ["command=sh square.sh {n}", "files=@square.sh", "table=@runs.csv", "outputs=out.json"]
    batches = f"{live.url}/api/v1/batches/"

    answer = live.run([*curl, batches, *(f"-F{field}" for field in form)], cwd=Path.cwd())
    batch = sdk.batch(json.loads(answer.stdout)["id"]).wait()
    live.run([*curl, f"{batches}{batch.id}/outputs.zip", "-O"], cwd=Path.cwd())

    with zipfile.ZipFile("outputs.zip") as archive:
        assert archive.read("4/out.json") == b'{"square": 16}\n'
