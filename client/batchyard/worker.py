"""Runs the tasks of ``map`` on a host: ``python3 batchyard_worker.py FILE:FUNCTION``.

It calls ``FUNCTION(item, shared)`` for each item of ``items.json``, and writes ``results.json``.
``FILE`` is a Python file or the name of a module, and a warm worker loads it only once.
This file travels with the jobs, so it keeps to Python 3.6 and its standard library.
"""

import importlib
import importlib.util
import inspect
import json
import os
import reprlib
import sys
import traceback
from pathlib import Path
from typing import Any


def load(target: str) -> Any:
    """The function that ``FILE:FUNCTION`` names, as one of an item and the shared value."""
    source, _, name = target.rpartition(":")
    if not (source and name):
        sys.exit(f"{target!r} is not of the form FILE:FUNCTION, such as model.py:evaluate.")
    module = _run_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
    function = getattr(module, name, None)
    if not callable(function):
        sys.exit(f"{source} has no function {name}.")
    if not _takes(function, "item", "shared"):
        return lambda item, shared: function(item)
    if _takes(function, "item"):  # Its default must not give way to a value that nobody sent.
        return lambda item, shared: function(item) if shared is None else function(item, shared)
    return function


def _takes(function: Any, *arguments: str) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except (TypeError, ValueError):  # The second is of a built-in that tells no signature.
        return False
    return True


def _run_file(path: Path) -> Any:
    if not path.is_file():
        sys.exit(f"{path} is not in the job's folder. Send it with the batch's files.")
    sys.path.insert(0, str(path.absolute().parent))
    spec = importlib.util.spec_from_file_location(path.stem, str(path.absolute()))
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)  # Pickling finds a class by its module's name.
    spec.loader.exec_module(module)
    return module


def run_task(function: Any, folder: Path) -> int:
    """Do the task that is in the folder now, and give its exit code."""
    if not (folder / "items.json").exists():
        sys.stderr.write("This job has no items.json. Give a function its work with map.\n")
        return 1
    items = json.loads((folder / "items.json").read_bytes())
    shared = json.loads((folder / "shared.json").read_bytes())
    results = []
    for number, item in enumerate(items, 1):
        try:
            results.append(json.dumps(function(item, shared), default=_plain))
        except (Exception, SystemExit):
            where = f"Item {number} of this task's {len(items)}"
            sys.stderr.write(f"{where} failed: {reprlib.repr(item)}\n")
            traceback.print_exc()  # Failures are grouped by their last line.
            return 1
    (folder / "results.json").write_text(f"[{','.join(results)}]")
    return 0


def _plain(value: Any) -> Any:
    """NumPy's arrays and numbers have ``tolist``, and so have those that copy its ways."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"A result must be fit for JSON, and a {type(value).__name__} is not.")


def main(target: str) -> int:
    # They are taken away, so that a program which the function starts cannot answer for it.
    next_job, reply = (os.environ.pop(f"BATCHYARD_{name}", "") for name in ("NEXT", "REPLY"))
    sys.dont_write_bytecode = True
    folder, function = Path.cwd(), load(target)
    if not next_job:
        return run_task(function, folder)
    answer = "ready"
    while True:
        sys.stdout.flush()
        sys.stderr.flush()
        Path(reply).write_text(f"{answer}\n")
        os.environ["BATCHYARD_JOB"] = os.fsdecode(Path(next_job).read_bytes()).rstrip("\n")
        os.chdir(folder)
        answer = str(run_task(function, folder))


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
