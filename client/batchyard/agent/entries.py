"""One file of the cache, and how a write to it is noticed.

A big file is hard-linked into the job's folder. It is read-only, which stops
neither root nor a ``chmod``, so it is also watched. Any change moves its ctime,
which no job can set back. Linking moves the ctime too, so the cache makes and
removes links itself, looking before and noting after. Any other change has
the file hashed again, and discarded if it no longer matches.
"""

import os
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from batchyard.agent.download import sha256_of

SEALED_MTIME = 1_000_000_000
"""Given to cached files, so that a write shows even within one tick of the ctime's clock."""

Stamp = tuple[int, int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(eq=False, slots=True)
class Entry:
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

    def link(self, target: Path) -> bool:
        try:
            target.hardlink_to(self.path)
        except OSError:  # Not every file system has hard links, and none has them without end.
            return False
        self.stamp = self.look()
        return True

    def lend(self, name: str, target: Path) -> "Loan | None":
        if not self.link(target):
            return None
        self.loans.append(loan := Loan(name, target, self))
        if len(self.loans) > 1:
            for other in self.loans:
                other.shared = True
        return loan


@dataclass(eq=False)
class Loan:
    """A link to a cached file, in a job's folder."""

    name: str
    link: Path
    entry: Entry
    shared: bool = False
    spoiled: bool = False
