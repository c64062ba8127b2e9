"""The function of a ``run:`` rule, with whatever of the Snakefile it uses."""

import dis
import io
import re
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
from snakemake.parser import parse

from snakemake_executor_plugin_batchyard.on_host import codes_at, codes_in

LIBRARY = sorted(Path(cloudpickle.__file__).parent.glob("*.py"))
"""Reading the pickle takes these, so they go along."""
_translations: dict[Any, tuple[str, CodeType]] = {}


class UsesWorkflow(Exception):
    pass


def dumps(value: Any, workflow: Any) -> bytes:
    snakefiles = {file.get_path_or_uri(secret_free=True): file for file in workflow.included}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> Any:
            if value is workflow:
                raise UsesWorkflow
            if isinstance(value, CodeType) and (file := snakefiles.get(value.co_filename)):
                return _as_source(value, *_translated(file, workflow))
            return None

        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, FunctionType | type) and value.__module__ is None:
                value.__module__ = "__main__"  # It is the Snakefile's, and must go by value.
            return super().reducer_override(value)

    Pickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


def _translated(snakefile: Any, workflow: Any) -> tuple[str, CodeType]:
    """As Python, both source and compiled."""
    if snakefile not in _translations:
        source = parse(snakefile, workflow, linemap={})[0]
        _translations[snakefile] = source, compile(source, "", "exec")
    return _translations[snakefile]


def _as_source(code: CodeType, source: str, module: CodeType) -> tuple[str, str, int, int]:
    def essence(each: CodeType) -> object:
        return each.co_code, each.co_names, each.co_consts

    there = list(map(essence, codes_at(module, code.co_firstlineno)))
    name = f"<{Path(code.co_filename).name}>"  # Its lines are not those of the file.
    return source, name, code.co_firstlineno, there.index(essence(code))


def used_globals(function: Any) -> dict[str, Any]:
    """Those that it names, also in a text such as ``shell("sort {SAMPLES}")``."""
    return {
        name: function.__globals__[name]
        for name in set(_names(function.__code__))
        if name in function.__globals__ and name not in function.__code__.co_varnames
    }


def _names(function: CodeType) -> Iterator[str]:
    for code in codes_in(function):
        yield from (
            each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"
        )
        for text in code.co_consts:
            yield from re.findall(r"(?<!\{)\{(\w+)", text) if isinstance(text, str) else ()
