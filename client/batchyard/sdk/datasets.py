"""Datasets: folders that are uploaded once, and shown read-only to the jobs that name them."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from batchyard.listings import MAX_FILES
from batchyard.sdk import local_files, progress
from batchyard.sdk.connection import Connection, Json, is_from_proxy_for_size
from batchyard.sdk.draft import Draft, PathLike
from batchyard.sdk.errors import BatchyardError, explaining_file_errors
from batchyard.sdk.local_files import LocalFile
from batchyard.sdk.multipart import Multipart
from batchyard.sdk.patience import patiently
from batchyard.sdk.submission import by_hash
from batchyard.sdk.uploads import Upload

BUNDLE_BYTES, BUNDLE_FILES = 16_000_000, 500
"""Smaller files go together, this many in a request. A cut loses at most one such."""


class Datasets:
    """A ``name`` is ``NAME``, or ``GROUP/NAME`` where several groups have one of that name."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def __iter__(self) -> Iterator[Json]:
        """Yours, and those of your groups."""
        return self._connection.items("datasets/")

    def add(
        self, name: str, folder: PathLike, *, group: str | None = None, reach: str | None = None
    ) -> Json:
        """Make the folder the dataset's newest version, sending only what the server lacks.

        After an interruption, the same call goes on. ``is_new`` is false if nothing had changed.
        """
        prefix, _, name = name.rpartition("/")
        body = {"name": name, "group": group or prefix, "reach": reach}
        return _Sending(self._connection, body, _files_in(folder)).complete()

    def get(self, name: str) -> Json:
        """With its ``versions``, newest first."""
        if not name:  # The server would take it for no filter.
            raise BatchyardError("invalid", "Name the dataset.")
        return next(self._connection.items("datasets/", name=name))

    def files(self, name: str) -> list[Json]:
        """Those of the newest version, or of ``NAME@VERSION``."""
        dataset = self.get(name)
        route = f"datasets/{dataset['id']}/versions/{_number(name, dataset) or dataset['version']}/"
        return (
            self._connection.json("GET", route, expect="files")["files"]
            if dataset["version"]
            else []
        )

    def delete(self, name: str, *, old: bool = False, force: bool = False) -> list[int]:
        """Delete a dataset, ``NAME@VERSION``, or its ``old`` versions, and say which went.

        Batches that use one and have not ended prevent that, or with ``force`` are cancelled.
        """
        dataset = self.get(name)
        numbers = [version["number"] for version in dataset["versions"]]
        route = f"datasets/{dataset['id']}/"
        if number := _number(name, dataset):
            if old:
                raise BatchyardError("invalid", "Name one version, or ask for all the old ones.")
            numbers, route = [number], f"{route}versions/{number}/"
        params = {key: "true" for key, is_on in {"old": old, "force": force}.items() if is_on}
        self._connection.request("DELETE", route, params=params)
        return numbers[1:] if old else numbers


class _Sending:
    def __init__(self, connection: Connection, body: Json, files: list[LocalFile]) -> None:
        self._connection = connection
        self._files = by_hash(files)
        self._body = Draft(body | {"files": files}).encode(
            lambda file: {"sha256": file.sha256, "size": file.size}
        )
        self._uploads = {
            sha256: Upload(connection, file)
            for sha256, file in self._files.items()
            if file.size >= BUNDLE_BYTES
        }

    def complete(self) -> Json:
        dataset = self._offer()
        missing = [self._files[sha256] for sha256 in dataset["missing"]]
        size, is_new = sum(file.size for file in missing), dataset["is_new"]
        if missing:
            self._send(f"datasets/{dataset['id']}/files/", missing)
            dataset = self._offer()
        if dataset.pop("missing"):
            raise BatchyardError("missing_file", "The server has lost some files. Add it again.")
        for upload in self._uploads.values():  # The version holds their files now.
            upload.terminate()
        return dataset | {"is_new": is_new, "sent_files": len(missing), "sent_bytes": size}

    def _offer(self) -> Json:
        options = {"data": self._body, "headers": {"Content-Type": "application/json"}}
        return self._connection.json("POST", "datasets/", expect="missing", **options)

    def _send(self, route: str, files: list[LocalFile]) -> None:
        with progress.bar("Uploading", sum(file.size for file in files)) as bar:
            done = 0
            for bundle in _bundles(files):
                if bundle[0].sha256 in self._uploads or not self._send_together(route, bundle):
                    self._upload(bundle, lambda sent: progress.move(bar, done + sent))  # noqa: B023
                done += sum(file.size for file in bundle)
                progress.move(bar, done)

    def _send_together(self, route: str, files: list[LocalFile]) -> bool:
        """False if a proxy takes no request so large."""
        body = Multipart(b"{}", files, lambda sent: None)
        options = {"data": body, "headers": {"Content-Type": body.content_type}}
        try:
            patiently(partial(self._connection.request, "POST", route, **options))
        except BatchyardError as error:
            if not is_from_proxy_for_size(error):
                raise
            return False
        return True

    def _upload(self, files: list[LocalFile], on_sent: Callable[[int], object]) -> None:
        for file in files:
            self._uploads.setdefault(file.sha256, Upload(self._connection, file)).send(on_sent)


@explaining_file_errors()
def _files_in(folder: PathLike) -> list[LocalFile]:
    path = local_files.locate(os.fspath(folder), Path.cwd())
    if not (os.fspath(folder) and path.is_dir()):
        raise BatchyardError("missing_file", f"“{folder}” is not a folder. A dataset is a folder.")
    if not (files := list(islice(local_files.walk(path), MAX_FILES + 1))):
        raise BatchyardError("missing_file", f"The folder “{folder}” holds no files.")
    if len(files) > MAX_FILES:
        advice = "Split it, or pack the small ones."
        raise BatchyardError("too_large", f"A dataset has at most {MAX_FILES:,} files. {advice}")
    return files


def _bundles(files: Iterable[LocalFile]) -> Iterator[list[LocalFile]]:
    bundle: list[LocalFile] = []
    size = 0
    for file in sorted(files, key=lambda file: file.size):
        if bundle and (size + file.size >= BUNDLE_BYTES or len(bundle) == BUNDLE_FILES):
            yield bundle
            bundle, size = [], 0
        bundle.append(file)
        size += file.size
    yield bundle


def _number(name: str, dataset: Json) -> int | None:
    """The version that a name asks for, if it asks for one."""
    _, at, typed = name.strip().removesuffix("/").rpartition("/")[2].partition("@")
    if at and int(typed) not in [version["number"] for version in dataset["versions"]]:
        raise BatchyardError("not_found", f"“{dataset['full_name']}” has no version {typed}.")
    return int(typed) if at else None
