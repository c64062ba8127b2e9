"""A chain of real jobs."""

from pathlib import Path

import pytest

import batchyard
from tests.guides import Guide


def test_a_chain_of_three_stops_at_a_failure_and_goes_on_after_a_retry(cli, sdk):
    mended = Path("mended").absolute()
    write = f"seq {{index}}0000 > n.txt; test {{index}} != 2 || test -e '{mended}'"
    first = sdk.submit(command=["sh", "-c", write], array="1-3", outputs="n.txt")
    second = sdk.submit(command="tail -n 1 {inputs}", from_=first)

    third = cli("submit", "--gather", "last", "--wait", "--", "cat", "{inputs}", check=False)

    assert third.returncode == 1
    assert f"1 job of batch {first.id} failed" in third.stdout
    assert f"batchyard retry {first.id}" in third.stdout
    with pytest.raises(batchyard.Stalled):
        second.wait()
    assert second.counts["succeeded"] == 2
    refusal = cli("delete", first.id, check=False).stderr
    assert f"These steps depend on it: {second.id} (tail)" in refusal

    mended.touch()
    first.retry()

    [result] = sdk.batch("last").as_completed()
    assert result.stdout.split() == ["10000", "20000", "30000"]


def test_the_manuals_chain_gives_its_table(live, tmp_path):
    printed = Guide("steps.md").follow(live, live.token, tmp_path, "A chain of three")

    table = Path("results/1/table.csv").read_text()
    assert table.split() == [f"{n},{n * n}" for n in range(1, 11)]
    assert all(f" {name} " in printed for name in ("squares", "labels", "table"))
