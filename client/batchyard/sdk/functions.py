"""Turning ``function=`` into the command and the files of a batch."""

import ast
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from batchyard import worker
from batchyard.sdk import local_files
from batchyard.sdk.connection import Json
from batchyard.sdk.errors import BatchyardError, explaining_file_errors
from batchyard.sdk.local_files import LocalFile

WORKER_NAME = "batchyard_worker.py"

Function = str | Callable[..., Any]


@explaining_file_errors()
def with_function(function: Function, keys: Json) -> Json:
    """The keys of a batch whose tasks call a function on each item."""
    if clash := [key for key in ("command", "app") if keys.get(key)]:
        raise BatchyardError("invalid", f"Give either “function” or “{clash[0]}”, and not both.")
    source, _, name = (_named(function) if callable(function) else str(function)).rpartition(":")
    if not (source and name.isidentifier()):
        detail = f"Write the function as FILE:NAME, like model.py:evaluate, and not “{function}”."
        raise BatchyardError("invalid", detail)
    files = [LocalFile.at(Path(worker.__file__), WORKER_NAME)]
    if source.endswith(".py"):
        files.append(local_files.one_file(source, Path.cwd()))
        source = files[-1].name
    target = f"{source}:{name}".replace("{", "{{").replace("}", "}}")
    given = keys.get("files") or []
    stated = {key: value for key, value in keys.items() if value is not None}
    return {"warm": True, "name": name, **stated} | {
        "command": ["python3", WORKER_NAME, target],
        "files": [*files, *([given] if isinstance(given, str | Path | dict) else given)],
    }


def _named(function: Callable[..., Any]) -> str:
    """A host finds a function again by its file, or by its module if that is part of a package."""
    name, module = getattr(function, "__qualname__", ""), inspect.getmodule(function)
    if not module or getattr(module, name, None) is not function:
        raise BatchyardError(
            "invalid",
            f"Hosts cannot load {function!r}. Define it with def, at the top level of a file, "
            "and pass what else it needs as “shared”.",
        )
    if "." in module.__name__ or hasattr(module, "__path__") or inspect.isbuiltin(function):
        return f"{module.__name__}:{name}"
    path = Path(getattr(module, "__file__", None) or "")
    if path.suffix != ".py" or not path.is_file():
        detail = f"{name} is not defined in a .py file, which hosts need. Move it into one."
        raise BatchyardError("invalid", detail)
    if module.__name__ == "__main__" and not _has_main_guard(path):
        raise BatchyardError(
            "invalid",
            f"Hosts load {path.name} to find {name}, and would run all of it. Move {name} to a "
            'file of its own, or put the rest under `if __name__ == "__main__":`.',
        )
    return f"{path}:{name}"


def _has_main_guard(path: Path) -> bool:
    tests = (node.test for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.If))
    return any("__main__" in ast.unparse(test) for test in tests)
