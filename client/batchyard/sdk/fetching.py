"""Mirroring a batch's results into a folder. Its files are the record of what was fetched."""

import filecmp
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from batchyard.names import FETCH_MARKER, LOG_NAMES, path_fault
from batchyard.sdk import downloads, progress
from batchyard.sdk.connection import Connection, Json
from batchyard.sdk.downloads import RemoteFile
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.results import Result, remote_file

_EMPTY = RemoteFile("", 0, hashlib.sha256().hexdigest(), b"")


@dataclass
class Fetched:
    folder: Path
    jobs: int = 0
    """How many jobs' results the folder holds."""
    new_files: int = 0
    new_bytes: int = 0
    replaced_files: int = 0
    """Files that were there already, and differed from the server's."""

    def count(self, size: int, *, replaced: bool) -> None:
        if replaced:
            self.replaced_files += 1
        else:
            self.new_files += 1
            self.new_bytes += size


def claim(folder: Path, url: str, batch_id: int, *, force: bool) -> None:
    """Mark the folder as this batch's. Batches share job names, so they would overwrite."""
    marker, mine = folder / FETCH_MARKER, {"url": url, "batch": batch_id}
    owner = _owner(marker)
    if owner == mine:
        return
    if owner and not force:
        where = "" if owner["url"] == url else f" at {owner['url']}"
        raise BatchyardError(
            "folder_in_use",
            f"“{folder}” holds the results of batch {owner['batch']}{where}. Choose another "
            f"folder, such as results-{batch_id}, or overwrite them with --force (force=True).",
        )
    folder.mkdir(parents=True, exist_ok=True)
    marker.write_text(json.dumps(mine) + "\n", encoding="utf-8")


def _owner(marker: Path) -> Json | None:
    try:
        saved = json.loads(marker.read_bytes())
        return {"url": saved["url"], "batch": saved["batch"]}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None  # A marker that was cut short was written before any result.


def fetch_results(
    connection: Connection, results: Iterable[Result], folder: Path, expected: int
) -> Fetched:
    fetched = Fetched(folder)
    with progress.bar("Fetching", None) as bar:
        for result in results:
            fetched.jobs += 1
            bar.set_postfix_str(f"job {fetched.jobs:,} of {expected:,}", refresh=False)
            for name, (remote, executable) in _files_of(result).items():
                path = folder / _checked(result.name) / _checked(name)
                existed = path.exists()
                if downloads.save(connection, remote, path, bar.update):
                    fetched.count(remote.size, replaced=existed)
                if executable:
                    downloads.allow_running(path)
    return fetched


def fetch_summary(connection: Connection, route: str, path: Path) -> None:
    """Save ``results.csv``, which has no checksum, and leave it untouched if it is the same."""
    partial = downloads.partial_path(path, route)
    try:
        with partial.open("wb") as file:
            file.writelines(connection.blocks(route))
        if not (path.is_file() and filecmp.cmp(partial, path, shallow=False)):
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def fetch_package(connection: Connection, package: Json, path: Path) -> None:
    with progress.bar(f"Package {package['number']}", package["size"]) as bar:
        remote = RemoteFile(package["url"], package["size"], sha256=None)
        downloads.save(connection, remote, path, bar.update)


def _files_of(result: Result) -> dict[str, tuple[RemoteFile, bool]]:
    listed = {f["path"]: (remote_file(f), bool(f.get("executable"))) for f in result.files}
    return dict.fromkeys(LOG_NAMES.values(), (_EMPTY, False)) | listed


def _checked(name: str) -> str:
    # On Windows even "C:x" leaves the folder.
    if path_fault(name) or Path(name).drive:
        raise BatchyardError("bad_name", f"The server sent the unsafe file name {name!r}.")
    return name
