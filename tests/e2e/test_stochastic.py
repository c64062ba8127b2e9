"""The stochastic example on real agents, which have its packages already."""

import json

import pytest
from click.testing import CliRunner

import atr
import problems
import solve
from tests.guides import Guide


@pytest.fixture
def command(live, monkeypatch):
    monkeypatch.setenv("BATCHYARD_URL", live.url)
    monkeypatch.setenv("BATCHYARD_TOKEN", live.token)
    return lambda *arguments: CliRunner().invoke(solve.main, ["--no-env", *arguments])


def test_lands_goes_on_after_a_crash_and_status_gives_the_gist(command, sdk, cli):
    def crash(number, cost, least):
        if number == 2:
            raise KeyboardInterrupt

    batch = solve.open_batch(problems.lands(), key="lands")
    with pytest.raises(KeyboardInterrupt), batch:
        atr.Search(problems.lands()).run(batch, crash)

    answer = json.loads(command("lands", "--key", "lands", "--json").stdout)

    assert round(answer["cost"], 3) == 381.853
    assert answer["batch"] == batch.id
    assert len(list(batch.round_times())) == answer["rounds"]
    status = cli("status", batch.id).stdout
    assert f"rounds     {answer['rounds']} ended\n" in status
    assert "% the slowest host" in status


def test_problem_of_the_guide_is_solved_with_a_larger_basket(command, live, tmp_path):
    Guide("stochastic-example.md").follow(live, live.token, tmp_path)

    done = command("bakery.py:bakery", "-N", "16", "-B", "2", "--check", "--json")

    answer = json.loads(done.stdout)
    assert answer["cost"] == pytest.approx(answer["direct"], rel=1e-6)
    assert answer["bound"] == pytest.approx(answer["direct"], rel=1e-6)


def test_infeasible_scenario_is_named_and_the_batch_is_closed(command, sdk, tmp_path):
    (tmp_path / "short.py").write_text(
        "from twostage import Problem, Stage\n"
        "second = Stage(3, [[1]], at_least=[[2], [6]], upper=1)\n"
        "make = lambda: Problem(Stage(1, [[1]]), second, 1, [0.5, 0.5])\n"
    )

    done = command("short.py:make")

    assert done.exit_code == 1
    assert "Error: The second stage of scenario 1 is infeasible at x = [4.]" in done.stderr
    assert sdk.batch("last").wait().ok
