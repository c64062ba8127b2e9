"""The environments that this host has built. The least recently used make room for new ones."""

import os
import stat
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from batchyard.agent.environments.ready import Activation, Environment
from batchyard.agent.environments.workshop import SCRATCH
from batchyard.agent.turns import turn
from batchyard.agent.workdir import remove_tree, write_atomically

_FILES = "env"
_MARK = "ready.json"
"""Written last, so that it marks an environment as whole, and touched at each use."""


class _Entry(msgspec.Struct):
    activation: Activation
    size: int


class Store:
    """``note`` is told the digests of all that it holds, whenever they change."""

    def __init__(self, folder: Path, limit: int, note: Callable[[Iterable[str]], None]) -> None:
        self.limit = limit
        self._folder = folder
        self._note = note
        self._lock = threading.Lock()
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._users: Counter[str] = Counter()
        self._entries = dict(self._left_behind())  # The least recently used come first.
        self._shrink(limit)

    def folder_of(self, digest: str) -> Path:
        return self._folder / digest / _FILES

    @contextmanager
    def lend(
        self,
        digest: str,
        prefix: str,
        build: Callable[[Path], tuple[Activation, int]],
        cancelled: threading.Event,
    ) -> Iterator[Environment]:
        """``build`` makes and fills the folder, and says with how much."""
        with self._in_use(digest) as lock:
            with turn(lock, cancelled):
                entry = self._whole(digest, prefix) or self._build(digest, build)
            yield Environment(self.folder_of(digest), entry.activation)

    def empty(self) -> None:
        """Remove all that are not in use."""
        self._shrink(0)

    @contextmanager
    def _in_use(self, digest: str) -> Iterator[threading.Lock]:
        with self._lock:
            self._users[digest] += 1
            lock = self._turns[digest]
        try:
            yield lock
        finally:
            with self._lock:
                self._users[digest] -= 1
            self._shrink(self.limit)

    def _whole(self, digest: str, prefix: str) -> _Entry | None:
        """Not if it was deleted by hand, or the Python that it was made from has been replaced."""
        with self._lock, suppress(KeyError, FileNotFoundError):
            entry = self._entries.pop(digest)
            os.utime(self._folder / digest / _MARK, ns=(now := time.time_ns(), now))
            if entry.activation.prefix == prefix and Path(entry.activation.python).exists():
                self._entries[digest] = entry
                return entry
        return None

    def _build(self, digest: str, build: Callable[[Path], tuple[Activation, int]]) -> _Entry:
        home = self._folder / digest
        self._remove(home)
        try:
            entry = _Entry(*build(home / _FILES))
            remove_tree(home / SCRATCH)
            _seal(home / _FILES)
            write_atomically(home / _MARK, msgspec.json.encode(entry), durable=True)
        except BaseException:
            self._remove(home)
            raise
        with self._lock:
            self._entries[digest] = entry
        self._shrink(self.limit)
        return entry

    def _shrink(self, limit: int) -> None:
        with self._lock:
            for digest in [digest for digest in self._entries if not self._users[digest]]:
                if sum(entry.size for entry in self._entries.values()) <= limit:
                    break
                del self._entries[digest]
                self._remove(self._folder / digest)
            self._note(self._entries)

    def _left_behind(self) -> list[tuple[str, _Entry]]:
        """Also removes what a build that was cut short has left."""
        found = []
        for home in self._folder.glob("*"):
            try:
                entry = msgspec.json.decode((home / _MARK).read_bytes(), type=_Entry)
                found.append(((home / _MARK).stat().st_mtime_ns, home.name, entry))
            except (OSError, msgspec.DecodeError):
                self._remove(home)
        return [(digest, entry) for _, digest, entry in sorted(found)]

    def _remove(self, home: Path) -> None:
        with suppress(OSError):
            (home / _MARK).unlink()
        remove_tree(home)


def _seal(top: Path) -> None:
    """Make it read-only, and lasting: after a power cut, the mark must not be there without it.

    A link that a package has left may point anywhere, so none is followed.
    """
    for parent, _, files in os.walk(top):
        for path in (*(Path(parent, name) for name in files), Path(parent)):
            if not stat.S_ISLNK(mode := path.lstat().st_mode):
                path.chmod(mode & 0o555)
    os.sync()
