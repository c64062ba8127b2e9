"""A script's rounds on real agents."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from batchyard import TaskFailed
from tests.e2e.site import PATIENCE, wait_for

MODEL = """
import os, time

def square(item, shared):
    if item == "stuck":
        open(os.path.join(shared, "started"), "w").close()
        while not os.path.exists(os.path.join(shared, "go")):
            time.sleep(0.02)
        return item
    return item * item
"""
SCRIPT = """
import os, sys
import batchyard
from model import square

with batchyard.Client().open(function=square, key="newton") as batch:
    x = 1
    for step in range(3):
        round = batch.start_map([x, 1, 2], groups=3)
        if str(step) in sys.argv:
            os._exit(9)
        x = sum(round.results())
print(batch.id, x)
"""


@pytest.fixture(autouse=True)
def model(live):
    Path("model.py").write_text(MODEL)


@pytest.fixture
def batch(sdk):
    with sdk.open(function="model.py:square") as batch:
        yield batch


def test_a_script_that_dies_mid_round_goes_on_and_runs_no_job_twice(live, sdk, tmp_path):
    Path("newton.py").write_text(SCRIPT)
    login = {"BATCHYARD_URL": live.url, "BATCHYARD_TOKEN": live.token}
    run = partial(live.run, env=login, cwd=tmp_path)
    assert run([sys.executable, "newton.py", 1], check=False).returncode == 9

    batch_id, answer = run([sys.executable, "newton.py"]).stdout.split()

    batch = sdk.batch(batch_id)
    assert (int(answer), batch.ok, batch.counts["total"]) == (41**2 + 5, True, 9)


def test_threads_each_get_their_own_rounds_results(batch):
    def run(start):
        return batch.map(range(start, start + 5), timeout=PATIENCE)

    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(run, range(0, 60, 5)))

    assert [value for values in results for value in values] == [n * n for n in range(60)]


def test_a_tasks_exception_reaches_the_script(batch):
    with pytest.raises(TaskFailed) as caught:
        batch.map([1, "two"], groups=2, timeout=PATIENCE)

    assert caught.value.items == ["two"]
    assert "return item * item" in str(caught.value)
    assert "TypeError: can't multiply sequence" in str(caught.value)


def test_the_shell_opens_feeds_and_closes_a_batch(cli):
    Path("items.json").write_text("[1, 2.5]")
    cli("submit", "--open", "--", "cp", "items.json", "results.json")

    assert json.loads(cli("map", "last", "items.json").stdout) == [1, 2.5]
    added = cli("add", "last", "--name", "mine", "--file", "items.json", "--wait")
    assert added.stdout == "Job mine succeeded.\n"
    assert "is finished" in cli("close", "last").stdout


def test_killing_a_host_mid_round_does_not_change_the_answer(live, batch, tmp_path):
    batch.map(range(4), groups=4)
    round = batch.start_map([3, "stuck", 4], shared=str(tmp_path), groups=3)
    wait_for((tmp_path / "started").exists, "the task to start")
    host = batch.job(6)["attempts"][0]["host"]
    [victim] = [agent for agent in live.agents if agent.log.stem == host]

    victim.kill_all()
    (tmp_path / "go").touch()
    try:
        assert round.results(timeout=PATIENCE) == [9, "stuck", 16]
    finally:
        live.agents.remove(victim)
        live.start_agent(name=host)
