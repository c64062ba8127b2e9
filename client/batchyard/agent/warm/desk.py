"""The folder in which a worker does its jobs, one at a time.

A sandbox's mounts are fixed when it starts, so each job's files are moved in, and out again. The
worker is alive meanwhile, and could swap a folder for a link to what it may not see. So no path
is followed into this folder, and no folder that the worker may have open ever leaves it.
"""

import errno
import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from batchyard.agent.errors import Failed
from batchyard.names import is_glob, matches
from batchyard.wire import Assignment, InputFile, Outcome

Stamp = tuple[int, int, int, int]

_MAX_DEPTH = 100
_IN_THE_WAY = (errno.EACCES, errno.ELOOP, errno.ENOTDIR, errno.EISDIR, errno.ENOTEMPTY, errno.EBUSY)


class Desk:
    """An input that a job left as it was stays here, in case the next job has the same."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mount_points: Collection[str] = ()
        self._inputs: dict[str, tuple[InputFile, Stamp]] = {}

    def has(self, assignment: Assignment) -> set[str]:
        """The names of those of the job's inputs that are here already."""
        lasting = _lasting_inputs(assignment)
        return {name for name, (file, _) in self._inputs.items() if lasting.get(name) == file}

    def move_in(self, source: Path, assignment: Assignment) -> None:
        """``source`` has the job's other inputs."""
        wanted = self.has(assignment)
        if len(wanted) < len(self._inputs):
            self._inputs = {name: self._inputs[name] for name in wanted}
            self._move(self.folder, None, lambda name, _: name in wanted, Outcome.NOT_STARTED)
        earlier = time.time() - 2  # So that a write shows even within one tick of the clock.
        for name, file in _lasting_inputs(assignment).items():
            if name not in wanted:
                with suppress(FileNotFoundError):  # An image is kept elsewhere.
                    os.utime(source / name, (earlier, earlier))
                    self._inputs[name] = file, _stamp((source / name).lstat())
        self._move(source, self.folder, lambda *_: False, Outcome.NOT_STARTED)

    def move_out(self, target: Path) -> None:
        before, self._inputs = self._inputs, {}

        def stays(name: str, status: os.stat_result) -> bool:
            if name in before and before[name][1] == _stamp(status):
                self._inputs[name] = before[name]
            return name in self._inputs

        self._move(self.folder, target, stays, Outcome.OUTPUT_MISSING)

    def _move(
        self,
        source: Path,
        target: Path | None,
        stays: Callable[[str, os.stat_result], bool],
        failure: Outcome,
    ) -> None:
        """Move files one by one, into folders that are made for them. With no target, delete."""

        def move_all(origin: int, goal: int | None, prefix: str) -> None:
            for entry in os.listdir(origin):
                name = prefix + entry
                with _blaming(name, failure), suppress(FileNotFoundError):
                    move(origin, goal, entry, name)

        def move(origin: int, goal: int | None, entry: str, name: str) -> None:
            status = os.lstat(entry, dir_fd=origin)
            if stat.S_ISDIR(status.st_mode):
                if name.count("/") >= _MAX_DEPTH:
                    raise Failed(Outcome.BAD_OUTPUT_NAME, name)
                with _entered(entry, origin) as inner, _made(entry, goal) as counterpart:
                    move_all(inner, counterpart, f"{name}/")
                if name not in self.mount_points:  # Removing one would undo its mount.
                    with suppress(OSError):  # Something in it stays.
                        os.rmdir(entry, dir_fd=origin)
            elif not stays(name, status):
                _move_file(entry, origin, goal)

        with _blaming(".", failure), _entered(source) as origin:
            if target is None:
                return move_all(origin, None, "")
            with _entered(target) as goal:
                return move_all(origin, goal, "")


def _lasting_inputs(assignment: Assignment) -> dict[str, InputFile]:
    """Not those that a job must hand back even if it does not change them."""
    resuming = assignment.resuming
    named = [pattern for pattern in assignment.outputs if not is_glob(pattern)]
    named += resuming.patterns if resuming else []
    return {
        file.name: file
        for file in assignment.files
        if not any(matches(file.name, pattern) for pattern in named)
    }


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode


def _move_file(entry: str, origin: int, goal: int | None) -> None:
    if goal is None:
        return os.unlink(entry, dir_fd=origin)
    os.rename(entry, entry, src_dir_fd=origin, dst_dir_fd=goal)
    if stat.S_ISDIR(os.lstat(entry, dir_fd=goal).st_mode):  # It was swapped at the last moment.
        raise IsADirectoryError(errno.EISDIR, entry)
    return None


@contextmanager
def _entered(name: str | Path, parent: int | None = None) -> Iterator[int]:
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        if os.fstat(folder).st_mode & stat.S_IRWXU != stat.S_IRWXU:
            os.fchmod(folder, 0o755)
        yield folder
    finally:
        os.close(folder)


@contextmanager
def _made(name: str, parent: int | None) -> Iterator[int | None]:
    if parent is None:
        yield None
        return
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
    with _entered(name, parent) as folder:
        yield folder


@contextmanager
def _blaming(name: str, failure: Outcome) -> Iterator[None]:
    """What a worker has made unreadable, or put in a file's way, is no fault of the host."""
    try:
        yield
    except OSError as error:
        if error.errno not in _IN_THE_WAY:
            raise
        cause = f": {error.strerror}" if failure is Outcome.NOT_STARTED else ""
        raise Failed(failure, name + cause) from None
