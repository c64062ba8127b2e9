"""Inputs kept by hash, and lent to jobs without a copy each.

A big file is hard-linked into the job's folder. It is read-only, which stops
neither root nor a ``chmod``, so it is also watched. Any change moves its ctime,
which no job can set back. Linking moves the ctime too, so the cache makes and
removes links itself, looking before and noting after. Any other change has
the file hashed again, and discarded if it no longer matches.
"""

import os
import re
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from batchyard.agent.attempt import Attempt
from batchyard.agent.download import download, sha256_of
from batchyard.agent.errors import Abandoned
from batchyard.agent.server import Server
from batchyard.wire import InputFile

LINK_BYTES = 1024 * 1024
"""Files of this size and up are linked; smaller ones are copied."""
SEALED_MTIME = 1_000_000_000
"""Given to cached files, so that a write shows even within one tick of the ctime's clock."""

_ENTRY_NAME = re.compile(r"[0-9a-f]{64}(-x)?(\.part)?")

Stamp = tuple[int, int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(eq=False, slots=True)
class _Entry:
    path: Path
    size: int
    lock: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    keepers: int = 0  # Those of its users that are datasets.
    stamp: Stamp | None = None
    loans: list["Loan"] = field(default_factory=list)
    written_to: bool = False

    @property
    def part(self) -> Path:
        return self.path.with_suffix(".part")

    def look(self) -> Stamp:
        return stamp_of(self.path.stat())

    def seal(self) -> None:
        self.path.chmod(0o555 if self.path.name.endswith("-x") else 0o444)
        os.utime(self.path, (SEALED_MTIME, SEALED_MTIME))
        self.stamp = self.look()

    def verify(self) -> bool:
        """Whether the file is there and sound. A spoiled one is discarded."""
        with suppress(FileNotFoundError, PermissionError):
            if self.look() == self.stamp:
                return True
            if sha256_of(self.path) == self.path.name[:64]:
                self.seal()
                return True
            self.written_to = True
            for loan in self.loans:
                loan.spoiled = True
        self.loans.clear()
        self.path.unlink(missing_ok=True)
        return False


@dataclass(eq=False)
class Loan:
    """A link to a cached file, in a job's folder."""

    name: str
    link: Path
    entry: _Entry
    shared: bool = False
    spoiled: bool = False


class Cache:
    """Drops the least recently used files to stay under ``limit``, but never one in use.

    If that is not enough, ``give_way`` lets go of some that are kept, and says whether it could.
    """

    def __init__(self, folder: Path, limit: int, server: Server) -> None:
        self._folder = folder
        self._limit = limit
        self._server = server
        self._lock = threading.Lock()
        self.give_way: Callable[[], bool] = lambda: False
        self._entries: dict[str, _Entry] = {}
        found = [(p.stat(), p.stem) for p in folder.iterdir() if _ENTRY_NAME.fullmatch(p.name)]
        for status, key in sorted(found, key=lambda pair: pair[0].st_ctime):
            self._entries[key] = _Entry(folder / key, status.st_size)
        self._idle = OrderedDict(self._entries)
        self._size = sum(entry.size for entry in self._entries.values())
        self._shrink_to(limit)

    @property
    def size(self) -> int:
        return self._size

    def place(
        self, attempt: Attempt, file: InputFile, target: Path, *, may_link: bool
    ) -> Loan | None:
        """Put an input at ``target``. A loan must be given to `take_back` after the job."""
        with self._lock:
            entry, loan = self._pin(file), None
        try:
            self._make_room(self._limit)
            with turn(entry.lock, attempt):
                self._complete(attempt, file, entry)
                # Jobs that write to this file get copies from then on. None may write to a dataset.
                if may_link and file.size >= LINK_BYTES and not (entry.written_to or entry.keepers):
                    loan = _lend(entry, file.name, target)
                if not loan:
                    create(target, b"", executable=file.executable)
                    shutil.copyfile(entry.path, target)
                return loan
        finally:
            if not loan:
                self._unpin(entry)

    def bypass(self, attempt: Attempt, file: InputFile, target: Path) -> None:
        """Fetch a file that no other job will want straight to ``target``."""
        create(target, b"", executable=False)
        download(self._server, attempt, file, target)
        target.chmod(0o755 if file.executable else 0o644)
        earlier = time.time() - 1  # So that a write shows even within one tick of the clock.
        os.utime(target, (earlier, earlier))

    def take_back(self, loan: Loan, *, keep_link: bool) -> None:
        """End a loan, and note on it whether the file was spoiled meanwhile."""
        entry = loan.entry
        if not loan.spoiled:
            with entry.lock, suppress(OSError):
                if loan in entry.loans and entry.verify():
                    entry.loans.remove(loan)
                    if not keep_link and loan.link.samefile(entry.path):
                        loan.link.unlink()
                        entry.stamp = entry.look()
        self._unpin(entry)

    def empty(self) -> None:
        """Give a full disk all the room that is not in use."""
        self._make_room(0)

    # For the files of a dataset, which stay linked into its folder from one job to the next.

    def has(self, file: InputFile) -> bool:
        return (self._folder / _key(file)).exists()

    def keep(self, files: Iterable[InputFile]) -> None:
        """All are safe before room is made, so those of an earlier version are not dropped."""
        with self._lock:
            for file in files:
                self._pin(file).keepers += 1
        self._make_room(self._limit)

    def let_go(self, files: Iterable[InputFile]) -> None:
        with self._lock:
            for entry in (self._entries[_key(file)] for file in files):
                entry.keepers -= 1
                self._leave(entry)
            self._shrink_to(self._limit)

    def link(self, attempt: Attempt, file: InputFile, target: Path, at_hand: Path | None) -> bool:
        """Put a kept file at ``target``, and say whether as a link. ``at_hand`` may be its like."""
        entry = self._entries[_key(file)]
        with turn(entry.lock, attempt):
            self._complete(attempt, file, entry, at_hand)
            if not (is_linked := _link(entry, target)):
                create(target, b"", executable=False)
                shutil.copy2(entry.path, target)
        return is_linked

    def unlink(self, file: InputFile, link: Path) -> None:
        entry = self._entries[_key(file)]
        with entry.lock, suppress(OSError):
            if stamp_of(link.lstat()) == entry.stamp:
                link.unlink()
                entry.stamp = entry.look()

    def vouches_for(self, file: InputFile, folder: Path, status: os.stat_result) -> bool:
        """Whether what had this ``status`` in the ``folder`` is a link to the sound, kept file."""
        entry = self._entries.get(_key(file))
        if not entry or stamp_of(status) == entry.stamp:
            return bool(entry)
        with entry.lock:
            return entry.verify() and stamp_of((folder / file.name).lstat()) == entry.stamp

    def _complete(
        self, attempt: Attempt, file: InputFile, entry: _Entry, at_hand: Path | None = None
    ) -> None:
        if entry.verify():
            return
        if at_hand:
            with suppress(OSError):  # The download checks it, and makes up for it.
                shutil.copyfile(at_hand, entry.part)
        download(self._server, attempt, file, entry.part)
        entry.part.replace(entry.path)
        entry.seal()

    def _unpin(self, entry: _Entry) -> None:
        with self._lock:
            self._leave(entry)
            self._shrink_to(self._limit)

    def _make_room(self, limit: int) -> None:
        while True:
            with self._lock:
                self._shrink_to(limit)
            if self._size <= limit or not self.give_way():
                return

    # The rest runs with the lock held.

    def _pin(self, file: InputFile) -> _Entry:
        if not (entry := self._entries.get(key := _key(file))):
            entry = self._entries[key] = _Entry(self._folder / key, 0)
        self._idle.pop(key, None)
        self._size += file.size - entry.size
        entry.size = file.size
        entry.users += 1
        return entry

    def _leave(self, entry: _Entry) -> None:
        entry.users -= 1
        if not entry.users:
            self._idle[entry.path.name] = entry

    def _shrink_to(self, limit: int) -> None:
        while self._size > limit and self._idle:
            key, entry = self._idle.popitem(last=False)
            del self._entries[key]
            self._size -= entry.size
            for path in (entry.path, entry.part):
                with suppress(OSError):
                    path.unlink()


def create(target: Path, content: bytes, *, executable: bool) -> None:
    """Make a job's own file, never by writing through a link that is there already."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with os.fdopen(os.open(target, flags, 0o755 if executable else 0o644), "wb") as file:
        file.write(content)


def _key(file: InputFile) -> str:
    """Links share their mode, so the run bit is part of it."""
    return file.sha256 + ("-x" if file.executable else "")


def _link(entry: _Entry, target: Path) -> bool:
    try:
        target.hardlink_to(entry.path)
    except OSError:  # Not every file system has hard links, and none has them without end.
        return False
    entry.stamp = entry.look()
    return True


def _lend(entry: _Entry, name: str, target: Path) -> Loan | None:
    if not _link(entry, target):
        return None
    entry.loans.append(loan := Loan(name, target, entry))
    if len(entry.loans) > 1:
        for other in entry.loans:
            other.shared = True
    return loan


@contextmanager
def turn(lock: threading.Lock, attempt: Attempt) -> Iterator[None]:
    """Wait for whoever is downloading, unless the attempt is cancelled first."""
    while not lock.acquire(timeout=0.2):
        if attempt.cancelled.is_set():
            raise Abandoned
    try:
        yield
    finally:
        lock.release()
