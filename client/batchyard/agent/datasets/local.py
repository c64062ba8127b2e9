"""A folder that the host's owner says is a dataset.

The agent works out its digest as the server would. So it stands in only for a version with just
the same files, all of which that version's owner has uploaded. The name opens nothing.
"""

import hashlib
import logging
import stat
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from batchyard import listings
from batchyard.agent.datasets.changes import Changes
from batchyard.agent.datasets.folders import Folder, described, rest_after, walk
from batchyard.agent.entries import Stamp, stamp_of
from batchyard.agent.errors import readable
from batchyard.agent.workdir import write_atomically
from batchyard.names import path_fault
from batchyard.units import format_size
from batchyard.wire import InputFile

log = logging.getLogger(__name__)

_Notes = dict[str, tuple[Stamp, str]]
"""Each file's hash, and how the file looked when that was taken."""


class LocalCopy:
    """``folder`` is what the last survey found. Hold the ``lock`` to `refresh` it."""

    def __init__(self, name: str, path: Path, notes: Path, changes: Changes) -> None:
        self.name, self.path = name, path
        self.lock = threading.Lock()
        self.folder: Folder | None = None
        self._notes = notes / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.local"
        self._changes = changes
        self._fault = ""
        self._retry_at = 0.0

    @property
    def digest(self) -> str:
        """Empty unless jobs can be shown the folder as it is."""
        return self.folder.digest if self.folder and not self.folder.damage else ""

    def refresh(self, look: Callable[[Folder], str]) -> None:
        """Survey it if a ``look`` finds it changed. One that was of no use rests in between."""
        began = time.monotonic()
        if look(self.folder) if self.folder and not self._fault else began >= self._retry_at:
            self._survey()
            self._retry_at = rest_after(began)

    def _survey(self) -> None:
        """Hash the files that have changed since they were last hashed, in this run or another."""
        if self.folder and self.folder.damage and not self._fault:
            log.info("In %s, %s.", self.path, readable(self.folder.damage))
        try:
            self.folder, fault = self._surveyed()
        except OSError as error:
            self.folder, fault = None, f"{error.filename} cannot be read ({error.strerror})"
        if self.folder and not fault:
            size = format_size(sum(file.size for file in self.folder.files.values()))
            text = "The dataset %s in %s has %s, and the digest %.12s."
            log.info(text, self.name, self.path, size, self.folder.digest)
        elif fault != self._fault:
            text = "Warning: jobs cannot be shown %s as the dataset %s, since %s."
            log.warning(text, self.path, self.name, readable(fault))
        self._fault = fault

    def difference(self, files: Mapping[str, InputFile]) -> str:
        """Why this is not the version with these files."""
        mine = self.folder.files if self.folder else {}
        if self._fault:
            return self._fault
        for name in sorted(files.keys() | mine.keys()):
            if name not in mine:
                return f"it lacks {name}"
            if name not in files:
                return f"it also has {name}"
            if mine[name] != files[name]:
                what = "content" if mine[name].sha256 != files[name].sha256 else "run bit"
                return f"the {what} of {name} differs"
        return "it is being changed"

    def by_hash(self) -> dict[str, Path]:
        files = self.folder.files.values() if self.folder else ()
        return {file.sha256: self.path / file.name for file in files}

    def _surveyed(self) -> tuple[Folder, str]:
        before, files, notes, fault = self._read_notes(), {}, _Notes(), ""
        for name, status in walk(self.path):
            if path_fault(name) or not stat.S_ISREG(status.st_mode):
                fault = f"{name} is a link, or something else that no dataset has"
                continue
            stamp, sha256 = before.get(name, (None, ""))
            file = described(self.path, name, status, sha256 if stamp == stamp_of(status) else "")
            files[name], notes[name] = file, (stamp_of(status), file.sha256)
        if notes != before:
            with suppress(OSError):  # On a full disk, the next start hashes them again.
                write_atomically(self._notes, msgspec.json.encode(notes), durable=False)
        listed = (listings.Listed(f.name, f.sha256, f.size, f.executable) for f in files.values())
        digest = hashlib.sha256(listings.encode(listed)).hexdigest()
        folder = Folder(self.path, digest, files, self._changes)
        folder.stamps = {name: stamp for name, (stamp, _) in notes.items()}
        folder.damage = fault
        return folder, folder.check()

    def _read_notes(self) -> _Notes:
        try:
            return msgspec.json.decode(self._notes.read_bytes(), type=_Notes)
        except (OSError, msgspec.DecodeError):
            return {}
