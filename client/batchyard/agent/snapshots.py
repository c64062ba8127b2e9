"""Copies of a resumable job's checkpoint files, all whole and all of one moment."""

import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from batchyard import wire
from batchyard.agent.attempt import Attempt
from batchyard.agent.entries import Stamp, stamp_of
from batchyard.agent.outputs import INLINE_ROOM_BYTES
from batchyard.agent.patterns import checkpoint_names
from batchyard.agent.server import CHUNK_BYTES
from batchyard.agent.writers import being_written
from batchyard.names import path_fault
from batchyard.wire import Assignment, FileKind, Outcome, OutputFile, Report

_Stamps = dict[str, Stamp]


class Unusable(Exception):
    """The files cannot serve as a checkpoint as they are now. The last snapshot stands."""


class Snapshots:
    """Each is saved with the report that is due if the attempt gets no further."""

    def __init__(self, attempt: Attempt, assignment: Assignment) -> None:
        self.files: list[OutputFile] = []
        self._attempt = attempt
        self._assignment = assignment
        self._stamps: _Stamps = {}
        self._saved: list[OutputFile] = []
        if assignment.resuming and assignment.resuming.files:
            with suppress(Unusable):  # The server has these, so they need no copy.
                self._stamps = self._look()

    def are_behind(self) -> bool:
        """Whether the job has a checkpoint that differs from the last snapshot."""
        return self._look() not in ({}, self._stamps)

    def require_closed(self) -> None:
        self._require_closed(self._look())

    def take(self, if_still: Callable[[], bool] = lambda: True) -> None:
        """Copy what has changed. The job is frozen, or has ended."""
        if (stamps := self._look()) in ({}, self._stamps):
            return
        self._require_closed(stamps)
        kept = {f.name: f for f in self.files if self._stamps[f.name] == stamps.get(f.name)}
        files, room = [], INLINE_ROOM_BYTES
        self._attempt.snapshot_folder.mkdir(exist_ok=True)
        try:
            for name in sorted(stamps):
                file = kept.get(name) or self._copy(name)
                inline = file.size < wire.INLINE_BYTES and file.size <= room
                file.data = self._attempt.path_of(file).read_bytes() if inline else None
                room -= len(file.data or b"")
                files.append(file)
            # A freeze takes a moment to reach every process.
            if self._look() != stamps or not if_still():
                raise Unusable("The checkpoint changed while it was being copied.")
            self.files, self._stamps = files, stamps
        finally:
            self._prune()

    def save(self) -> None:
        attempt = self._attempt
        seconds = attempt.run_seconds()
        attempt.save(Report(attempt.id, Outcome.INTERRUPTED, None, seconds, files=self.files))
        self._saved = self.files
        self._prune()

    def _look(self) -> _Stamps:
        root, stamps, size = self._attempt.job_folder, {}, 0
        for name in checkpoint_names(root, self._assignment):
            if path_fault(name):
                raise Unusable(f"{name} is not a safe name for a checkpoint file.")
            status = (root / name).lstat()
            size += 0 if name in stamps else status.st_size
            stamps[name] = stamp_of(status)
            if len(stamps) > wire.MAX_CHECKPOINT_FILES:
                raise Unusable(f"A checkpoint has at most {wire.MAX_CHECKPOINT_FILES} files.")
        if size > (limit := self._assignment.max_output_bytes):
            raise Unusable(f"The checkpoint has {size:,} bytes, and the limit is {limit:,}.")
        return stamps

    def _require_closed(self, stamps: _Stamps) -> None:
        root = self._attempt.job_folder
        if path := being_written([root / name for name in stamps]):
            raise Unusable(f"{path.relative_to(root)} is still open for writing.")

    def _copy(self, name: str) -> OutputFile:
        draft, digest = self._attempt.snapshot_folder / "draft", hashlib.sha256()
        with _open_below(self._attempt.job_folder, name) as source, draft.open("wb") as target:
            if not stat.S_ISREG(mode := os.fstat(source.fileno()).st_mode):
                raise Unusable(f"{name} is not a plain file.")
            while chunk := source.read(CHUNK_BYTES):
                digest.update(chunk)
                target.write(chunk)
            size = target.tell()
        executable = bool(mode & stat.S_IXUSR)
        file = OutputFile(FileKind.CHECKPOINT, name, digest.hexdigest(), size, executable)
        draft.replace(self._attempt.path_of(file))
        return file

    def _prune(self) -> None:
        wanted = {file.sha256 for file in (*self.files, *self._saved)}
        with suppress(OSError):
            for path in self._attempt.snapshot_folder.iterdir():
                if path.name not in wanted:
                    path.unlink()


def _open_below(root: Path, name: str) -> BinaryIO:
    """Follow no link on the way: a job in a sandbox could point one at what it may not read."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    opened = os.open(root, flags)
    for part in name.split("/"):
        folder = opened
        try:
            opened = os.open(part, flags, dir_fd=folder)
        finally:
            os.close(folder)
    return os.fdopen(opened, "rb")
