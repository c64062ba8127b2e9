"""Runs a ``script:`` or ``run:`` rule. It is sent with the job, to a host that has Snakemake.

The Snakefile is not run again there, where it would find few of the files that it looks for.
The rule comes with the values that it had on the submitter's computer.
"""

import inspect
import os
import pickle
import sys
from base64 import b64decode
from collections.abc import Callable, Iterator
from importlib import metadata
from io import BytesIO
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

ROOT = "@BATCHYARD_JOB_FOLDER@"
"""Stands for the job's folder, which is not known until it runs."""


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a value in which each text or path has been changed."""
    if isinstance(value, str):
        return change(str(value))
    if isinstance(value, PurePath):
        return Path(change(str(value)))
    if isinstance(value, dict):
        copied = value.copy()
        copied.update({key: with_texts(item, change) for key, item in value.items()})
        return copied
    if type(value) in (list, tuple, set):
        return type(value)(with_texts(item, change) for item in value)
    if hasattr(type(value), "_take_names"):  # Snakemake's Namedlist.
        return type(value)(toclone=value, custom_map=lambda item: with_texts(item, change))
    return value


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def codes_at(module: CodeType, line: int) -> list[CodeType]:
    """The functions and lambdas that start on a line."""
    found = (code for code in codes_in(module) if code.co_firstlineno == line)
    hidden = ("<module>", "<listcomp>", "<setcomp>", "<dictcomp>", "__annotate__")
    return [code for code in found if code.co_name not in hidden]


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, pid: Any) -> CodeType:
        """Code comes as source, since the host may have another version of Python."""
        source, name, line, position = pid
        return codes_at(compile(source, name, "exec"), line)[position]


def _require_snakemake(version: str) -> None:
    try:
        found = metadata.version("snakemake")
    except metadata.PackageNotFoundError:
        found = "none"
    if found != version:
        sys.exit(
            f"The rule needs Snakemake {version}, and this host's python3 has {found}. "
            f"Give --batchyard-env a file that lists snakemake=={version}."
        )


def _rooted(text: str) -> str:
    return text.replace(ROOT, str(Path.cwd()))


def main(path: str, version: str, iteration: str, *folders: str) -> None:
    _require_snakemake(version)
    from snakemake.script import script
    from snakemake.shell import shell
    from snakemake.sourcecache import LocalSourceFile

    sys.path[:0] = map(os.path.abspath, folders)
    step = _Unpickler(BytesIO(b64decode(Path(path).read_bytes()))).load()
    shell._process_prefix, shell._process_suffix = step.pop("affixes")
    shell.executable(step.pop("shell"))
    function = step.pop("function", script)
    values = with_texts(step, _rooted)
    function.__globals__.update(values.pop("globals", {}))
    cache = Path(path).with_name("source-cache").absolute()
    cache.mkdir(exist_ok=True)
    values |= {
        "basedir": LocalSourceFile(values["basedir"]),
        "bench_iteration": int(iteration) if iteration else None,
        "sourcecache_path": cache,
        "runtime_sourcecache_path": cache,
    }
    # The others are for containers, conda and the like, which the job's runner stands in for.
    wanted = inspect.signature(function).parameters.values()
    function(*(values.get(each.name) for each in wanted if each.default is each.empty))


if __name__ == "__main__":
    main(*sys.argv[1:])
