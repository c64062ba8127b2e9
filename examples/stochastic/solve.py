"""Solve a two-stage stochastic linear program on a Batchyard site: ``python solve.py lands``."""

import inspect
import json
import runpy
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import click

import atr
import batchyard
import direct
import problems
from recourse import PROBLEM_FILE
from twostage import Problem, ProblemError

HERE = Path(__file__).resolve().parent
MODULES = ["programs.py", "twostage.py"]
"""What recourse.py imports."""
KNOWN: dict[str, Callable[..., Problem]] = {
    "gas": problems.gas,
    "lands": problems.lands,
    "lands-large": problems.lands_large,
}
COUNT = click.IntRange(min=1)


@click.command()
@click.argument("name", metavar="PROBLEM")
@click.option("-N", "--scenarios", type=COUNT, help="The size of a sample.")
@click.option("--seed", type=int, help="Which sample.")
@click.option("-T", "--tasks", type=COUNT, help="Cuts from each round. [default: 2√N]")
@click.option("-G", "--groups", type=COUNT, help="Jobs in each round. [default: to suit the hosts]")
@click.option("-B", "--basket", type=COUNT, default=1, help="Rounds at once. [default: 1]")
@click.option("--tolerance", type=click.FloatRange(1e-8, 1), default=1e-7, show_default=True)
@click.option("--rounds", type=COUNT, help="How many you expect, for the forecast.")
@click.option("--key", help="Run again with the same key to go on after a crash.")
@click.option("--env/--no-env", default=True, help="Whether hosts install requirements.txt.")
@click.option("--check", is_flag=True, help="Also solve the whole problem here, at once.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def main(name: str, env: bool, check: bool, as_json: bool, **options: Any) -> None:
    """PROBLEM is gas, lands, lands-large, or FILE.py:FUNCTION for one of your own."""

    def chosen(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if options[name] is not None}

    try:
        problem = stated(name, **chosen("scenarios", "seed"))
        search = atr.Search(problem, **chosen("tasks", "groups", "basket", "tolerance"))
        software = {"env": HERE / "requirements.txt"} if env else {}
        batch = open_batch(problem, name=name[-200:], **software, **chosen("key", "rounds"))
        note(f"{problem.scenarios:,} scenarios in {len(search.tasks):,} tasks: {batch.url}")
        answer = {"batch": batch.id, **vars(run(search, batch))}
        if check:
            answer["direct"] = direct.solve(problem)[0]
    except (ProblemError, batchyard.BatchyardError) as error:
        raise click.ClickException(str(error)) from None
    answer["x"] = answer["x"].tolist()
    click.echo(json.dumps(answer) if as_json else in_words(answer))


def stated(name: str, **sample: int) -> Problem:
    path, _, function = name.rpartition(":")
    if Path(path).is_file():
        sys.path.append(str(Path(path).parent))  # As when it is run, it can import its neighbours.
        make = runpy.run_path(path).get(function)
    else:
        make = KNOWN.get(name)
    if not callable(make):
        raise ProblemError(f"{name} is not {', '.join(KNOWN)} or a FILE.py:FUNCTION that exists.")
    try:
        inspect.signature(make).bind(**sample)
    except TypeError as error:
        raise ProblemError(f"{name} {error}. Check --scenarios and --seed.") from None
    if not isinstance(problem := make(**sample), Problem):
        raise ProblemError(f"{name} must return a twostage.Problem.")
    return problem


def open_batch(problem: Problem, **keys: Any) -> batchyard.OpenBatch:
    """The problem travels as numbers, once to each host, so hosts need none of its code."""
    client = batchyard.Client()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        problem.save(Path(PROBLEM_FILE))
        for name in ["recourse.py", *MODULES]:
            shutil.copyfile(HERE / name, name)
        files = [PROBLEM_FILE, *MODULES]
        return client.open(function="recourse.py:evaluate", files=files, warm=True, **keys)


def run(search: atr.Search, batch: batchyard.OpenBatch) -> atr.Answer:
    def report(number: int, cost: float, least: float) -> None:
        note(f"Round {number:<4} cost {cost:<16.10g} best {least:.10g}")

    with batch:
        try:
            return search.run(batch, report)
        except ProblemError:
            batch.close()  # After any other error it stays open, to be taken up again.
            raise


def note(line: str) -> None:
    click.echo(line, err=True)


def in_words(answer: dict[str, Any]) -> str:
    lines = [
        f"Least expected cost: {answer['cost']:.10g}, after {answer['rounds']} rounds",
        f"No x costs less than {answer['bound']:.10g}",
        f"x = {', '.join(f'{value:.6g}' for value in answer['x'])}",
    ]
    if "direct" in answer:
        lines.append(f"Solved at once:      {answer['direct']:.10g}")
    return "\n".join(lines)


if __name__ == "__main__":
    main()
