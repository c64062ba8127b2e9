"""Sending a draft: ask first, then send only the bytes that the server lacks."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

from batchyard.sdk import progress
from batchyard.sdk.connection import Connection, Json, is_from_proxy_for_size, segment
from batchyard.sdk.draft import PathLike, compose
from batchyard.sdk.errors import BatchyardError
from batchyard.sdk.local_files import LocalFile
from batchyard.sdk.multipart import Multipart
from batchyard.sdk.patience import patiently
from batchyard.sdk.uploads import Upload

RESUMABLE_FROM_BYTES = 1_000_000
PREVIEW_PART_BYTES = 50_000_000
MAX_PARTS = 199_000
"""Within the server's limit for one request. The other files go as uploads."""

_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
# These are mended without touching the files, so the next run can use the same uploads.
_MENDABLE = {
    "bad_param",
    "missing_file",
    "quota_exceeded",
    "unknown_app",
    "unknown_key",
    "unknown_placeholder",
}


class Submission:
    """Of a batch, or of a round if that is what ``route`` takes."""

    def __init__(
        self,
        connection: Connection,
        batch_file: PathLike | None,
        keys: Json,
        route: str = "batches/",
    ) -> None:
        draft = compose(batch_file, keys, partial(_file_params, connection))
        self._connection, self._route = connection, route
        self._expected = "id" if route == "batches/" else "number"
        self._draft = draft
        self._files = by_hash(list(draft.files()))
        self._table = _local(draft.body.get("table"))
        self._uploads: dict[str, Upload] = {}
        """The uploads that the request refers to, by hash."""

    def preview(self) -> Json:
        """What submitting would do. Nothing is left on the server."""
        try:
            preview = self._ask(self._table_parts() | self._archive_parts() | self._env_parts())
        finally:
            self._terminate_uploads()
        return preview | {"warnings": self._warnings(preview)}

    def submit(self, idempotency_key: str = "") -> tuple[Json, list[str]]:
        """The new batch, and the preview's warnings."""
        with self._dropping_useless_uploads():
            parts = self._table_parts() | self._env_parts()
            preview = self._ask(parts)
            missing = set(preview["missing"]) - parts - self._uploads.keys()
            self._upload([self._files[h] for h in self._files if h in missing and self._big(h)])
            self._take_up_earlier_uploads()
            parts |= missing - self._uploads.keys()
            self._upload([self._files[h] for h in sorted(parts)[MAX_PARTS:]])
            parts -= self._uploads.keys()
            key = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
            batch = patiently(lambda: self._post(self._route, self._expected, parts, headers=key))
        for upload in self._uploads.values():
            upload.forget()
        return batch, self._warnings(preview)

    def _warnings(self, preview: Json) -> list[str]:
        return [*self._draft.warnings, *(preview.get("warnings") or [])]

    def _big(self, sha256: str) -> bool:
        return self._files[sha256].size >= RESUMABLE_FROM_BYTES

    def _table_parts(self) -> set[str]:
        """The server cannot preview without the table, so a big one is uploaded first."""
        if self._table is None:
            return set()
        if self._table.size <= PREVIEW_PART_BYTES:
            return {self._table.sha256}
        # A server that is down, or a bad token, should be reported at once.
        self._connection.json("GET", "me/", expect="username")
        self._upload([self._table])
        return set()

    def _archive_parts(self) -> set[str]:
        """A lone archive, without which a preview could not count the jobs."""
        each = self._draft.body.get("each") or []
        file = _local(each[0]) if len(each) == 1 else None
        if file and file.size <= PREVIEW_PART_BYTES and file.name.lower().endswith(_ARCHIVES):
            return {file.sha256}
        return set()

    def _env_parts(self) -> set[str]:
        """The environment's file, so that a fault in it is found before anything is uploaded."""
        named = (file for file in self._draft.files() if file.name == self._draft.body.get("env"))
        return {file.sha256 for file in named if not self._big(file.sha256)}

    def _ask(self, parts: set[str]) -> Json:
        ask = partial(self._post, self._route + "preview/", "missing", parts)
        try:
            return ask()
        except BatchyardError as error:
            if error.code != "quota_exceeded":
                raise
            # An interrupted upload already holds its room, and must not be charged for twice.
            reserved = {u.file.sha256 for u in self._earlier_uploads() if u.received() is not None}
            if not reserved:
                raise
        return ask(reserved=reserved)

    def _earlier_uploads(self) -> list[Upload]:
        uploads = (
            Upload(self._connection, file)
            for sha256, file in self._files.items()
            if self._big(sha256) and sha256 not in self._uploads
        )
        return [upload for upload in uploads if upload.url]

    def _take_up_earlier_uploads(self) -> None:
        """Leave no upload of an earlier run holding quota for a file that the server has."""
        for upload in self._earlier_uploads():
            if upload.received() == upload.file.size:
                self._uploads[upload.file.sha256] = upload
            else:
                upload.terminate()

    def _upload(self, files: list[LocalFile]) -> None:
        with progress.bar("Uploading", sum(file.size for file in files)) as bar:
            done = 0
            for file in files:
                upload = self._uploads[file.sha256] = Upload(self._connection, file)
                upload.send(lambda sent: progress.move(bar, done + sent))  # noqa: B023
                done += file.size

    def _post(
        self,
        route: str,
        expect: str,
        parts: set[str],
        *,
        headers: dict[str, str] | None = None,
        reserved: Collection[str] = (),
    ) -> Json:
        def source_of(file: LocalFile) -> Json:
            if file.sha256 in self._uploads:
                return {"upload": self._uploads[file.sha256].url}
            return {"sha256": file.sha256, "size": 0 if file.sha256 in reserved else file.size}

        files = [file for sha256, file in self._files.items() if sha256 in parts]
        try:
            with progress.bar("Sending", None) as bar:
                body = Multipart(self._draft.encode(source_of), files, partial(progress.move, bar))
                bar.total = len(body)
                typed = {"Content-Type": body.content_type, **(headers or {})}
                return self._connection.json("POST", route, expect=expect, data=body, headers=typed)
        except BatchyardError as error:
            if not (files and is_from_proxy_for_size(error)):
                raise
        self._upload(files)  # These go in pieces as small as they need be.
        parts.clear()
        return self._post(route, expect, parts, headers=headers, reserved=reserved)

    @contextmanager
    def _dropping_useless_uploads(self) -> Iterator[None]:
        try:
            yield
        except BatchyardError as error:
            if error.status in (400, 403, 413) and error.code not in _MENDABLE:
                self._terminate_uploads()
            raise

    def _terminate_uploads(self) -> None:
        for upload in self._uploads.values():
            upload.terminate()


def _file_params(connection: Connection, keys: Json) -> list[str]:
    """The parameters that name files, in the app that ``keys`` give or repeat."""
    try:
        app = keys.get("app")
        if not app and "again" in keys and "command" not in keys:
            app = connection.json("GET", f"batches/{segment(keys['again'])}/", expect="id")["app"]
        return file_params(connection, app) if app and isinstance(app, str) else []
    except BatchyardError as error:
        if error.status == 404:  # The preview says so better, with the likely name.
            return []
        raise


def file_params(connection: Connection, app: str) -> list[str]:
    params = connection.json("GET", f"apps/{segment(app)}/", expect="name")["params"]
    return [param["name"] for param in params if param["type"] == "file"]


def _local(value: object) -> LocalFile | None:
    return value if isinstance(value, LocalFile) else None


def by_hash(files: list[LocalFile]) -> dict[str, LocalFile]:
    """Hash every file, reading once a file that many jobs name."""
    distinct = {file.path: file for file in files}
    with progress.bar("Checking files", sum(file.size for file in distinct.values())) as bar:
        hashes = {path: file.digest(bar.update) for path, file in distinct.items()}
    for file in files:
        file.sha256 = hashes[file.path]
    return {file.sha256: file for file in distinct.values()}
