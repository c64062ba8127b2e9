"""Inputs kept by hash, and lent to jobs without a copy each."""

import os
import re
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from batchyard.agent.attempt import Attempt
from batchyard.agent.download import download, extent_of
from batchyard.agent.entries import SEALED_MTIME, Entry, Loan, stamp_of
from batchyard.agent.errors import Failed
from batchyard.agent.holdings import FILES, Holdings
from batchyard.agent.origin import Input, Origin
from batchyard.agent.parts import Part
from batchyard.agent.peers.exchange import Exchange
from batchyard.agent.server import Server
from batchyard.agent.turns import turn
from batchyard.relays import RELAY_BYTES
from batchyard.units import format_size
from batchyard.wire import InputFile, Outcome

LINK_BYTES = 1024 * 1024
"""Files of this size and up are linked; smaller ones are copied."""

_ENTRY_NAME = re.compile(r"[0-9a-f]{64}(-x)?(\.part)?")


class Cache:
    """Drops the least recently used files to stay under ``limit``, but never one in use.

    If that is not enough, ``give_way`` lets go of some that are kept, and says whether it could.
    """

    def __init__(
        self,
        folder: Path,
        limit: int,
        server: Server,
        holdings: Holdings | None = None,
        peers: Exchange | None = None,
    ) -> None:
        self._folder = folder
        self._limit = limit
        self._server = server
        self._holdings = holdings or Holdings()
        self._peers = peers
        self._lock = threading.Lock()
        self.give_way: Callable[[], bool] = lambda: False
        self._entries: dict[str, Entry] = {}
        self._big: dict[str, int] = {}
        for path in folder.glob("stream-*.part"):  # With no hash, there is no knowing what it was.
            path.unlink()
        found = [(p.stat(), p.stem) for p in folder.iterdir() if _ENTRY_NAME.fullmatch(p.name)]
        for status, key in sorted(found, key=lambda pair: pair[0].st_ctime):
            self._entries[key] = Entry(folder / key, status.st_size)
            self._note(self._entries[key])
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
            entry, loan = self._pin(_key(file), file.size), None
        try:
            self._make_room(self._limit)
            with turn(entry.lock, attempt.cancelled):
                self._complete(Input(self._server, attempt, file), entry)
                # Jobs that write to this file get copies from then on. None may write to a dataset.
                if may_link and file.size >= LINK_BYTES and not (entry.written_to or entry.keepers):
                    loan = entry.lend(file.name, target)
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
        with closing(Part(target)) as part:
            download(Input(self._server, attempt, file), part)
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

    # For files that come ahead of any job, and for other hosts.

    def prefetch(
        self,
        origin: Origin,
        progress: Callable[[int], None] = lambda _: None,
        executable: bool = False,
    ) -> None:
        """Get a file or a stream, unless it is here. ``progress`` hears how much has come."""
        suffix = "-x" if executable else ""
        with self._holding(origin.join.subject + suffix, origin) as entry:
            if not origin.join.sha256:
                self._take_stream(origin, entry, progress, suffix)
            elif not entry.verify():
                self._reserve(entry, origin.name, extent_of(origin).size)
                self._complete(origin, entry, on_growth=progress)

    def open(self, sha256: str) -> BinaryIO | None:
        """A file that shows no sign of a write. Whoever reads it must still check it."""
        for path in self._copies_of(sha256):
            with suppress(OSError):
                if path.stat().st_mtime == SEALED_MTIME:
                    return path.open("rb", buffering=0)
        return None

    # For the files of a dataset, which stay linked into its folder from one job to the next.

    def has(self, file: InputFile) -> bool:
        return (self._folder / _key(file)).exists()

    def keep(self, files: Iterable[InputFile]) -> None:
        """All are safe before room is made, so those of an earlier version are not dropped."""
        with self._lock:
            for file in files:
                self._pin(_key(file), file.size).keepers += 1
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
        with turn(entry.lock, attempt.cancelled):
            self._complete(Input(self._server, attempt, file), entry, at_hand)
            if not (is_linked := entry.link(target)):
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
        self,
        origin: Origin,
        entry: Entry,
        at_hand: Path | None = None,
        on_growth: Callable[[int], None] | None = None,
    ) -> None:
        if entry.verify():
            return
        if like := at_hand or next(iter(self._copies_of(origin.join.sha256)), None):
            with suppress(OSError):  # It is checked, and the download makes up for it.
                shutil.copyfile(like, entry.part)
        with self._fetched(origin, entry, on_growth):
            self._install(entry.part, entry)

    def _take_stream(
        self, origin: Origin, entry: Entry, progress: Callable[[int], None], suffix: str
    ) -> None:
        def on_growth(size: int) -> None:
            self._reserve(entry, origin.name, size)
            progress(size)

        try:
            with self._fetched(origin, entry, on_growth) as part:
                with self._lock:
                    self._resize(entry, 0)
                with self._holding(part.extent.sha256 + suffix, origin, part.size) as named:
                    if not named.verify():
                        named.part.unlink(missing_ok=True)
                        self._install(entry.part, named)
        finally:
            entry.part.unlink(missing_ok=True)
            with self._lock:
                self._resize(entry, 0)

    @contextmanager
    def _holding(self, key: str, origin: Origin, size: int | None = None) -> Iterator[Entry]:
        with self._lock:
            entry = self._pin(key, size)
        try:
            with turn(entry.lock, origin.cancelled):
                yield entry
        finally:
            self._unpin(entry)

    @contextmanager
    def _fetched(
        self, origin: Origin, entry: Entry, on_growth: Callable[[int], None] | None
    ) -> Iterator[Part]:
        with closing(Part(entry.part, on_growth)) as part:
            if self._peers:
                with self._peers.fetched(origin, part):
                    yield part
            else:
                download(origin, part)
                yield part

    def _install(self, checked: Path, entry: Entry) -> None:
        checked.replace(entry.path)
        entry.seal()
        with self._lock:
            self._note(entry)

    def _copies_of(self, sha256: str) -> list[Path]:
        """With the run bit or without."""
        keys = [key for key in (sha256, f"{sha256}-x") if key in self._entries]
        return [path for key in keys if (path := self._folder / key).exists()]

    def _reserve(self, entry: Entry, name: str, size: int) -> None:
        """A job's inputs may overfill the cache, but a file that no job has asked for may not."""
        if size <= self._limit:
            with self._lock:
                self._resize(entry, size)
            self._make_room(self._limit)
        if max(size, self._size) > self._limit:
            why = f"{name} does not fit in this host's --cache-size of {format_size(self._limit)}"
            beside = ", beside the files that jobs are using" if size <= self._limit else ""
            raise Failed(Outcome.HOST_ERROR, why + beside)

    def _unpin(self, entry: Entry) -> None:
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

    def _pin(self, key: str, size: int | None = None) -> Entry:
        if not (entry := self._entries.get(key)):
            entry = self._entries[key] = Entry(self._folder / key, 0)
        self._idle.pop(key, None)
        if size is not None:
            self._resize(entry, size)
        entry.users += 1
        return entry

    def _resize(self, entry: Entry, size: int) -> None:
        self._size += size - entry.size
        entry.size = size

    def _note(self, entry: Entry) -> None:
        """Keep the holdings true of a big file that may have come or gone."""
        key = entry.path.name
        if (entry.size >= RELAY_BYTES and entry.path.exists()) != (key in self._big):
            if not self._big.pop(key, None):
                self._big[key] = entry.size
            biggest_first = sorted(self._big, key=self._big.__getitem__, reverse=True)
            self._holdings.note(FILES, (key[:64] for key in biggest_first))

    def _leave(self, entry: Entry) -> None:
        self._note(entry)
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
            self._note(entry)


def create(target: Path, content: bytes, *, executable: bool) -> None:
    """Make a job's own file, never by writing through a link that is there already."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with os.fdopen(os.open(target, flags, 0o755 if executable else 0o644), "wb") as file:
        file.write(content)


def _key(file: InputFile) -> str:
    """Links share their mode, so the run bit is part of it."""
    return file.sha256 + ("-x" if file.executable else "")
