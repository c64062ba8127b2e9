"""A folder that is one version of a dataset, and noticing when it no longer is."""

import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from batchyard.agent.datasets.changes import Changes
from batchyard.agent.download import sha256_of
from batchyard.agent.entries import Stamp, stamp_of
from batchyard.wire import InputFile

_FEW_FILES = 200
"""So many take about a millisecond to look at."""
_REST_FACTOR, _LONGEST_REST_SECONDS = 200, 600
"""Looking unasked takes one part in so many of a core."""


class Folder:
    """``damage`` says how it came to differ from ``files``. It is then shown to no further job."""

    def __init__(
        self, path: Path, digest: str, files: dict[str, InputFile], changes: Changes
    ) -> None:
        self.path, self.digest, self.files = path, digest, files
        self.damage = ""
        self.stamps: dict[str, Stamp] = {}
        self._changes = changes
        self._lock = threading.Lock()
        self._seen: int | None = None
        self._is_watched = False
        self._rest_until = 0.0

    def check(self, *, was_writable: bool = False) -> str:
        """The damage. A big folder's files are looked at only if something was written."""
        with self._lock:
            unsure = was_writable and (len(self.files) <= _FEW_FILES or not self._is_watched)
            if unsure or self._changes.count() != self._seen:
                self._look()
        return self.damage

    def patrol(self) -> str:
        """Now and then, look for what no watch tells: another computer's writes, say."""
        with self._lock:
            if time.monotonic() >= self._rest_until or self._changes.count() != self._seen:
                self._look()
        return self.damage

    def _look(self) -> None:
        began, self._seen, self._is_watched = time.monotonic(), self._changes.count(), True
        try:
            self.damage = self.damage or self._difference()
        except OSError as error:
            self.damage = f"{error.filename} cannot be read ({error.strerror})"
        self._rest_until = rest_after(began)

    def _watch(self, folder: str) -> None:
        self._is_watched &= self._changes.watch(folder)

    def _difference(self) -> str:
        unseen = set(self.files)
        for name, status in walk(self.path, self._watch):
            if name not in unseen:
                return f"{name} was added"
            if not (stat.S_ISREG(status.st_mode) and self._is_sound(self.files[name], status)):
                return f"{name} was changed"
            unseen.remove(name)
        return f"{min(unseen)} was removed" if unseen else ""

    def _is_sound(self, file: InputFile, status: os.stat_result) -> bool:
        if stamp_of(status) != self.stamps.get(file.name):
            if described(self.path, file.name, status) != file:
                return False
            self.stamps[file.name] = stamp_of(status)
        return True


def rest_after(began: float) -> float:
    """When to repeat, unasked, what began then and has just ended."""
    now = time.monotonic()
    return now + min((now - began) * _REST_FACTOR, _LONGEST_REST_SECONDS)


def walk(
    top: Path, on_entering: Callable[[str], object] = lambda folder: None
) -> Iterator[tuple[str, os.stat_result]]:
    """All but the folders, by their paths below ``top``. No link is followed."""
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        on_entering(folder := f"{top}/{prefix}")
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    prefixes.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, entry.stat(follow_symlinks=False)


def described(top: Path, name: str, status: os.stat_result, sha256: str = "") -> InputFile:
    is_executable = bool(status.st_mode & stat.S_IXUSR)
    return InputFile(name, sha256 or sha256_of(top / name), status.st_size, is_executable)
