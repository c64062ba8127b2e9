"""The folder that one agent owns: its lock, credential, cache and attempts."""

import fcntl
import hashlib
import itertools
import os
import shutil
import socket
from contextlib import suppress
from itertools import chain
from pathlib import Path

import msgspec
import platformdirs

from batchyard.agent.errors import Fatal
from batchyard.wire import Enrolled

LOCK_NAME = "agent.lock"
"""It holds the id of the agent's process."""


class InUse(Fatal):
    """Another agent holds the folder's lock."""


class _Credential(msgspec.Struct):
    url: str
    enrolled: Enrolled


class WorkDir:
    """Locked from here until the process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.attempts = self.path / "attempts"
        self.cache = self.path / "cache"
        self.credential_file = self.path / "credential.json"
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.fstat(self._lock())
        # Unique on this machine, and the same after a restart.
        self.identity = f"{lock.st_dev}-{lock.st_ino}"
        self.attempts.mkdir(mode=0o700, exist_ok=True)
        self.cache.mkdir(mode=0o700, exist_ok=True)

    @classmethod
    def first_free(cls, url: str) -> "WorkDir":
        # The host name keeps apart machines that share a home folder.
        stem = f"{socket.gethostname()}-{hashlib.sha256(url.encode()).hexdigest()[:8]}"
        parent = platformdirs.user_state_path("batchyard") / "agents"
        numbers = itertools.count(1)
        while True:
            with suppress(InUse):
                return cls(parent / f"{stem}-{next(numbers)}")

    def credential(self, url: str) -> Enrolled | None:
        try:
            saved = msgspec.json.decode(self.credential_file.read_bytes(), type=_Credential)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return saved.enrolled if saved.url == url else None

    def become(self, url: str, enrolled: Enrolled) -> None:
        """Take a new identity. The old one's attempts would mean nothing to the server."""
        for folder in self.attempts.iterdir():
            remove_tree(folder)
        content = msgspec.json.encode(_Credential(url, enrolled))
        write_atomically(self.credential_file, content, durable=True)

    def _lock(self) -> int:
        path = self.path / LOCK_NAME
        if self.attempts.exists() and not path.exists():
            raise Fatal(f"{self.attempts} was not made by an agent. Choose another --work-dir.")
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise InUse(f"Another agent is using {self.path}. Choose another --work-dir.") from None
        os.ftruncate(descriptor, 0)
        with suppress(OSError):  # On a full disk the agent still starts, to send its results.
            os.write(descriptor, b"%d\n" % os.getpid())
        return descriptor


def write_atomically(path: Path, content: bytes, *, durable: bool) -> None:
    """Write a private file, whole or not at all. A ``durable`` one outlasts a power cut."""
    draft = f"{path}.draft"
    file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        while content:
            content = content[os.write(file, content) :]
        if durable:
            os.fsync(file)
    finally:
        os.close(file)
    os.replace(draft, path)  # noqa: PTH105  A path takes longer to make than the file.


def remove_tree(folder: Path) -> None:
    """Remove what can be removed, including folders that a job made read-only."""
    with suppress(RecursionError):
        try:
            shutil.rmtree(folder)
        except PermissionError:
            _unlock_folders(folder)
            shutil.rmtree(folder, ignore_errors=True)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)


def _unlock_folders(top: Path) -> None:
    inner = (Path(parent, name) for parent, names, _ in os.walk(top) for name in names)
    for path in chain([top], inner):
        with suppress(OSError):
            if not path.is_symlink():
                path.chmod(0o700)
