"""Listing jobs from a table, from files, or from an explicit list."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, BinaryIO

from scheduler.batches.listing import Listing
from scheduler.batches.recipes import Entry
from scheduler.errors import DiskFull, FaultList, Refusal, TooLarge, located
from scheduler.files.refs import FileRef
from scheduler.formats.tables import read_table
from scheduler.phrases import gettext as _


def list_table(listing: Listing, file: BinaryIO, name: str, encoding: str) -> None:
    place = _("Line %(line)d")
    with FaultList() as faults:
        table = read_table(
            file, name=name, faults=faults, wanted=listing.rules.wanted, encoding=encoding
        )
        listing.rules.check_columns(table.columns)
        for number, row in enumerate(table.rows, 1):
            entry = Entry(row.values.get("name", "").strip() or str(number), dict(row.values))
            listing.add(entry, place % {"line": row.line}, faults, "table")


def list_jobs(
    listing: Listing, jobs: Iterable[Mapping[str, Any]], ref: Callable[[Any], FileRef]
) -> None:
    """List jobs that each have a ``name``, ``params`` and ``files``, all optional."""
    place = _("Job %(number)d")
    with FaultList() as faults:
        for number, job in enumerate(jobs, 1):
            here = place % {"number": number}
            try:
                files = [ref(file) for file in job.get("files", [])]
            except (TooLarge, DiskFull):
                raise  # Every later job would meet the same.
            except Refusal as refusal:
                faults.add(located(refusal, here, "jobs"))
                continue
            entry = Entry(job.get("name", str(number)), job.get("params", {}), files)
            listing.add(entry, here, faults, "jobs")


def list_each(
    listing: Listing, files: Sequence[FileRef], per: str, inputs: Mapping[str, str] = {}
) -> None:
    """One job for each file or folder. ``inputs`` names the folder that a file belongs with."""
    params = listing.rules.each_params
    listing.rules.check_columns(params)
    if per == "folder" and not inputs:
        inputs = _folders(files)
        listing.rules.share(file for file in files if file.name not in inputs)
        files = [file for file in files if file.name in inputs]
    groups: dict[str, list[FileRef]] = {}
    for file in files:
        groups.setdefault(inputs.get(file.name, file.name), []).append(file)

    above = _common_folder(groups)
    with FaultList() as faults:
        for path, group in groups.items():
            name = path.removeprefix(above).replace("/", "_") if path != "." else "1"
            listing.add(Entry(name, dict.fromkeys(params, path), group), path, faults, "each")


def _common_folder(paths: Iterable[str]) -> str:
    """The folder that all the paths lie in, with its closing slash."""
    shared = posixpath.commonprefix(list(paths))
    return shared[: shared.rfind("/") + 1]


def _folders(files: Sequence[FileRef]) -> dict[str, str]:
    """Each file's folder, below any that wraps them all. Files beside the folders have none."""
    above = _common_folder(file.name for file in files)
    below = ((file.name, file.name.removeprefix(above)) for file in files)
    folders = {name: above + rest.partition("/")[0] for name, rest in below if "/" in rest}
    return folders or dict.fromkeys((file.name for file in files), above.rstrip("/") or ".")
