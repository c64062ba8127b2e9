"""Turning ``batch.toml`` and keyword arguments into a request, with local files found.

Only what must be done on this computer is done here. Anything of an unexpected name or type goes
to the server as it is, so that every way in gets the same verdict.
"""

import json
import os
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from batchyard.names import is_image_file
from batchyard.sdk import batch_file, local_files
from batchyard.sdk.connection import Json
from batchyard.sdk.errors import BatchyardError, explaining_file_errors
from batchyard.sdk.local_files import LocalFile

PathLike = str | os.PathLike[str]

_STEPS = {"after", "from", "gather"}
_SOURCES = {"table", "each", "array", "jobs", "from", "gather"}
# Giving one key of a group replaces whichever of them the file has.
_ALTERNATIVES = ({"app", "command"}, _SOURCES, _STEPS, {"image", "vm"})


@dataclass
class Draft:
    body: Json
    """The request, with a `LocalFile` wherever a file goes."""
    warnings: list[str] = field(default_factory=list)

    def files(self) -> Iterator[LocalFile]:
        lists = [self.body.get("files"), self.body.get("each"), [self.body.get("table")]]
        lists += [job.get("files") for job in _dicts(self.body.get("jobs"))]
        for items in lists:
            if isinstance(items, list):
                yield from (item for item in items if isinstance(item, LocalFile))

    def encode(self, source_of: Callable[[LocalFile], Json]) -> bytes:
        def plain(value: object) -> object:
            if not isinstance(value, LocalFile):
                return _plain(value)
            file: Json = {"name": value.name, **source_of(value)}
            if value.executable:
                file["executable"] = True
            if value.input is not None:
                file["input"] = value.input
            return file

        try:
            return json.dumps(
                self.body, default=plain, allow_nan=False, separators=(",", ":")
            ).encode()
        except (TypeError, ValueError) as error:
            raise BatchyardError("invalid", f"This batch cannot be sent: {error}.") from None


@explaining_file_errors()
def compose(
    path: PathLike | None, given: Json, file_params_of: Callable[[Json], Collection[str]]
) -> Draft:
    """The batch in the file at ``path``, if any, overridden by the keys ``given``."""
    here = Path.cwd()
    given = _with_from({key: value for key, value in given.items() if value is not None})
    given |= {key: _as_id(given[key]) for key in _STEPS & given.keys()}
    if path and batch_file.is_for_htcondor(Path(path)):
        return _from_htcondor(Path(path), given)
    saved = _not_overridden(batch_file.read(Path(path)), given) if path else {}
    folder = local_files.locate(os.fspath(path), here).parent if path else here
    merged = saved | given
    has_params = "params" in merged or "jobs" in merged
    file_params = file_params_of(merged) if has_params else ()
    per_file = merged.get("per") == "file"
    return Draft(
        _overlay(
            _Layer(folder, file_params, per_file).read(saved),
            _Layer(here, file_params, per_file).read(given),
        )
    )


def _as_id(batch: Any) -> Any:
    """Several are for the server to refuse, with its advice."""
    if isinstance(batch, list | tuple):
        return list(map(_as_id, batch))
    return getattr(batch, "id", batch)


def _from_htcondor(path: Path, given: Json) -> Draft:
    from batchyard.htcondor import batch  # It builds on this package.

    saved, warnings = batch.read(path, given)
    given = {key: value for key, value in given.items() if key not in ("params", "require")}
    layer = _Layer(Path.cwd(), file_params=(), per_file=False)
    return Draft(_overlay(layer.read(saved), layer.read(given)), warnings)


def _not_overridden(saved: Json, given: Json) -> Json:
    replaced = set(given).union(*(group for group in _ALTERNATIVES if group & given.keys()))
    kept = {key: value for key, value in saved.items() if key not in replaced}
    if isinstance(saved.get("params"), dict) and isinstance(given.get("params"), Mapping):
        kept["params"] = {k: v for k, v in saved["params"].items() if k not in given["params"]}
    return kept


def _overlay(saved: Json, given: Json) -> Json:
    """Join two layers, which by now share only parameters, and files that other keys name."""
    body = saved | given
    if "params" in saved and "params" in given:
        body["params"] = saved["params"] | given["params"]
    if "files" in saved and "files" in given:
        body["files"] = _distinct(saved["files"] + given["files"])
    return body


@dataclass
class _Layer:
    """Reads keys whose paths all start from one folder."""

    base: Path
    file_params: Collection[str]
    per_file: bool

    def read(self, keys: Json) -> Json:
        readers: dict[str, Callable[[Any], Any]] = {
            "command": _command,
            "outputs": _listed,
            "resumable": _listed,
            "datasets": _listed,
            "array": _array,
            "grid": _grid,
            "table": self._table,
            "each": self._each,
            "jobs": self._jobs,
            "edges": _edges,
        }
        keys = {key: readers[key](v) if key in readers else v for key, v in keys.items()}
        self._with_files(keys)
        if _is_path(image := keys.get("image", "")) and is_image_file(os.fspath(image)):
            keys["image"] = self._bring(image, keys)
        for key in ("vm", "env"):
            if key in keys:
                keys[key] = self._bring(keys[key], keys)
        return keys

    def _table(self, value: Any) -> Any:
        if not (value and _is_path(value)):
            return value
        table = local_files.one_file(os.fspath(value), self.base)
        table.name = table.path.name
        return table

    def _each(self, value: Any) -> list[Any]:
        return self._files(
            value, local_files.gather if self.per_file else local_files.gather_inputs
        )

    def _jobs(self, value: Any) -> list[Any]:
        return [self._with_files(dict(j)) if isinstance(j, Mapping) else j for j in _listed(value)]

    def _with_files(self, keys: Json) -> Json:
        """Find the files of a batch or a job, with those that its parameters name."""
        if keys.get("files") is not None:
            keys["files"] = self._files(keys["files"], local_files.gather)
        if not isinstance(keys.get("params"), Mapping):
            return keys
        params = keys["params"] = dict(keys["params"])
        for name in self.file_params:
            if name in params:
                params[name] = self._bring(params[name], keys)
        return keys

    def _bring(self, value: Any, keys: Json) -> Any:
        """Add a local file to the ``files`` of ``keys``, and give its name. Leave anything else."""
        if not (_is_path(value) and local_files.locate(os.fspath(value), self.base).is_file()):
            return value
        file = local_files.one_file(os.fspath(value), self.base)
        keys["files"] = _distinct([*(keys.get("files") or ()), file])
        return file.name

    def _files(self, value: Any, find: Callable[[str, Path], list[LocalFile]]) -> list[Any]:
        found: list[Any] = []
        for item in _listed(value):
            found += find(os.fspath(item), self.base) if _is_path(item) else [item]
        return _distinct(found)


def _distinct(files: list[Any]) -> list[Any]:
    """Drop a file named twice. Two files under one name stay, for the server to refuse."""
    return list(
        {
            (f.path, f.name, f.input) if isinstance(f, LocalFile) else id(f): f for f in files
        }.values()
    )


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _dicts(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _listed(value: Any) -> list[Any]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if several else [value]


def _command(value: Any) -> Any:
    try:
        return shlex.split(value) if isinstance(value, str) else value
    except ValueError as error:
        raise BatchyardError("invalid", f"Cannot split the command “{value}”: {error}.") from None


def _array(value: Any) -> Any:
    if not isinstance(value, range):
        return value
    if not value:
        raise BatchyardError("invalid", f"The array {value} is empty.")
    return f"{value[0]}-{value[-1]}" if value.step == 1 else ",".join(map(str, value))


def _edges(value: Any) -> list[Any]:
    return [_with_from(edge) if isinstance(edge, Mapping) else edge for edge in _listed(value)]


def _with_from(keys: Mapping[str, Any]) -> Json:
    """Python keeps the word “from” for itself."""
    return {"from" if key == "from_" else key: value for key, value in keys.items()}


def _grid(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    return {name: _listed(values) for name, values in value.items()}


def _plain(value: object) -> object:
    """What JSON can hold of a value from TOML or from a scientist's script."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").removesuffix(".") + "s"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Decimal):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"{value!r} is not text, a number, a list or a dict")
