"""The Python worker, run cold as a host would run it."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

from batchyard import worker

MODEL = """
import array, sys
def scaled(item, shared): return item * shared
def inverse(item): return {"x": array.array("d", [1 / item])}
def unfit(item): return {item}
def leaves(item): sys.exit(0)
def doubled(item, times=2): return item * times
"""


@pytest.fixture
def run(tmp_path):
    def run(target, items, shared=None):
        (tmp_path / "lib").mkdir()
        (tmp_path / "lib/model.py").write_text(MODEL)
        if items:
            (tmp_path / "items.json").write_text(json.dumps(items))
        (tmp_path / "shared.json").write_text(json.dumps(shared))
        command = [sys.executable, "-IS", worker.__file__, target]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        results = tmp_path / "results.json"
        assert results.exists() == (done.returncode == 0)
        return done.stderr if done.returncode else json.loads(results.read_text())

    return run


@pytest.mark.parametrize(
    ("target", "results"),
    [
        ("lib/model.py:scaled", [10, 40]),
        ("lib/model.py:inverse", [{"x": [1]}, {"x": [0.25]}]),
        ("math:sqrt", [1, 2]),
    ],
)
def test_it_gives_a_result_for_each_item(run, target, results):
    assert run(target, [1, 4], 10) == results


@pytest.mark.parametrize(("shared", "results"), [(None, [6]), (0, [0])])
def test_a_default_stands_unless_a_value_is_shared(run, shared, results):
    assert run("lib/model.py:doubled", [3], shared) == results


def test_a_job_that_is_not_of_a_map_is_told_so(run):
    assert "Give a function its work with map" in run("math:sqrt", None)


def test_an_exception_names_the_item_and_is_the_last_line(run):
    lines = run("lib/model.py:inverse", [1, 0, 2]).splitlines()

    assert any('model.py", line 4, in inverse' in line for line in lines)
    assert lines[0] == "Item 2 of this task's 3 failed: 0"
    assert lines[-1].startswith("ZeroDivisionError")


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("lib/model.py:unfit", "fit for JSON, and a set is not"),
        ("lib/model.py:leaves", "Item 1 of this task's 1 failed"),
        ("lib/model.py:missing", "lib/model.py has no function missing"),
        ("other.py:f", "other.py is not in the job's folder"),
        ("model.py", "not of the form FILE:FUNCTION"),
    ],
)
def test_a_mistake_is_named(run, target, words):
    assert words in run(target, [1])


def test_it_keeps_to_the_syntax_of_an_old_python():
    tree = ast.parse(Path(worker.__file__).read_text(), feature_version=(3, 6))

    assert not any(
        isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body
    )
