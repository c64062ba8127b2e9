"""Describing what a job wrote: its outputs and its logs."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from batchyard import wire
from batchyard.agent.attempt import LOGS, Attempt
from batchyard.agent.errors import Failed
from batchyard.agent.patterns import output_names
from batchyard.agent.server import CHUNK_BYTES
from batchyard.names import path_fault
from batchyard.wire import Assignment, FileKind, Outcome, OutputFile

# Leaves room for both logs, so that any one report fits in a request.
INLINE_ROOM_BYTES = wire.INLINE_TOTAL_BYTES - 2 * wire.INLINE_BYTES
_JOB_FAULTS: dict[int | None, Outcome] = {
    errno.EACCES: Outcome.OUTPUT_MISSING,
    errno.ENAMETOOLONG: Outcome.BAD_OUTPUT_NAME,
}


def collect_outputs(attempt: Attempt, assignment: Assignment) -> list[OutputFile]:
    """All of the outputs, or `Failed`."""
    files, room = [], INLINE_ROOM_BYTES
    try:
        for name in _checked_names(attempt.job_folder, assignment):
            files.append(_describe(attempt.job_folder / name, FileKind.OUTPUT, name, room))
            room -= len(files[-1].data or b"")
    except OSError as error:
        if error.errno not in _JOB_FAULTS:
            raise
        name = str(error.filename).removeprefix(f"{attempt.job_folder}/")
        raise Failed(_JOB_FAULTS[error.errno], name) from None
    return files


def collect_printed(attempt: Attempt, assignment: Assignment) -> list[OutputFile]:
    """What a stage has printed is a result, so it is never cut."""
    if attempt.log(FileKind.STDOUT).stat().st_size > assignment.max_output_bytes:
        raise Failed(Outcome.OUTPUT_TOO_LARGE, FileKind.STDOUT.value)
    return collect_logs(attempt, assignment.max_output_bytes, [FileKind.STDOUT])


def collect_logs(
    attempt: Attempt, limit: int, kinds: Iterable[FileKind] = LOGS
) -> list[OutputFile]:
    files = []
    for kind in kinds:
        path = attempt.log(kind)
        try:
            status = path.lstat()
        except FileNotFoundError:
            continue
        if status.st_size and stat.S_ISREG(status.st_mode):
            if status.st_size > limit:
                keep_end(path, status.st_size, limit)
            files.append(_describe(path, kind, "", wire.INLINE_BYTES))
    return [file for file in files if file.size]


def open_output(path: Path) -> BinaryIO:
    """Open for reading, safe from a link or a pipe that a stray process put there since."""
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def _checked_names(root: Path, assignment: Assignment) -> list[str]:
    sizes: dict[str, int] = {}
    for name in output_names(root, assignment):
        if path_fault(name):
            raise Failed(Outcome.BAD_OUTPUT_NAME, name)
        sizes[name] = (root / name).lstat().st_size
        if len(sizes) > wire.MAX_OUTPUT_FILES:
            raise Failed(Outcome.TOO_MANY_OUTPUTS, name)
    if sum(sizes.values()) > assignment.max_output_bytes:
        raise Failed(Outcome.OUTPUT_TOO_LARGE, max(sizes, key=sizes.__getitem__))
    return sorted(sizes)


def _describe(path: Path, kind: FileKind, name: str, inline_room: int) -> OutputFile:
    with open_output(path) as stream:
        executable = bool(os.fstat(stream.fileno()).st_mode & stat.S_IXUSR)
        head = stream.read(wire.INLINE_BYTES)
        digest = hashlib.sha256(head)
        while chunk := stream.read(CHUNK_BYTES):
            digest.update(chunk)
        size = stream.tell()
    inline = size < wire.INLINE_BYTES and size <= inline_room
    return OutputFile(kind, name, digest.hexdigest(), size, executable, head if inline else None)


def keep_end(path: Path, size: int, limit: int) -> None:
    """Cut a log down to ``limit`` bytes in place, which works on a full disk too."""
    kept = max(0, limit - len(wire.cut_notice(size)))
    with path.open("rb") as source, path.open("r+b") as target:
        source.seek(size - kept)
        target.write(wire.cut_notice(size - kept))
        shutil.copyfileobj(source, target)
        target.truncate(min(target.tell(), limit))
