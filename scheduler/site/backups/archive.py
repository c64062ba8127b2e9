"""The file itself: a tar that starts with a header, and ends with a checksum of all before it."""

import hashlib
import io
import os
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec

from scheduler.errors import Refusal
from scheduler.files.models import BLOCK

FORMAT = 1
HEADER, SEAL = "batchyard-backup.json", "sha256"


class _Versioned(msgspec.Struct):
    format: int
    version: str


class Header(_Versioned):
    made_at: datetime
    secret_key: str
    migrations: set[tuple[str, str]]
    columns: dict[str, list[str]]
    last_ids: dict[str, int]


class Member:
    """A file on its way in or out, hashed as it is read."""

    def __init__(self, name: str, size: int, file: IO[bytes]) -> None:
        self.name, self.size, self._file = name, size, file
        self._hash = hashlib.sha256()

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(size)
        self._hash.update(data)
        return data

    def sha256(self) -> str:
        while self.read(BLOCK):
            pass
        return self._hash.hexdigest()

    def line(self) -> bytes:
        """What the seal covers of it."""
        return f"{self.sha256()}  {self.name}\n".encode(errors="replace")


class Writer:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self.seal = hashlib.sha256()

    def add(self, member: Member) -> None:
        info = tarfile.TarInfo(member.name)
        info.size, info.mode, info.mtime = member.size, 0o600, int(time.time())
        self._tar.addfile(info, member)
        self._tar.members.clear()  # type: ignore[attr-defined]  # It would remember every one.
        self.seal.update(member.line())

    def add_bytes(self, name: str, data: bytes) -> None:
        self.add(Member(name, len(data), io.BytesIO(data)))


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file is its owner's alone, and takes its name only once it is whole and on disk."""
    _require_replaceable(path)
    descriptor, draft = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            with tarfile.TarFile(mode="w", fileobj=file, copybufsize=BLOCK) as tar:
                yield (writer := Writer(tar))
                writer.add_bytes(SEAL, writer.seal.hexdigest().encode())
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _require_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and (_is_backup(path) or not path.stat().st_size)):
        text = "%(path)s exists and is not a backup. Name another file."
        raise Refusal("not_a_backup", text, path=path)


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(HEADER) + 1) == f"{HEADER}\0".encode()


def members(path: Path) -> Iterator[Member]:
    """Each in turn, the header first. It raises at the end unless the file is as it was made."""
    seal = hashlib.sha256()
    with tarfile.TarFile(path) as tar:
        while (info := tar.next()) and (file := tar.extractfile(info)):
            tar.members.clear()  # type: ignore[attr-defined]
            if info.name == SEAL:
                if file.read(100) != seal.hexdigest().encode():
                    raise _damaged(path, "it does not match its checksum")
                return
            yield (member := Member(info.name, info.size, file))
            seal.update(member.line())
    raise tarfile.ReadError


def check(path: Path) -> Header:
    """Read all of a backup, and return its header if nothing is wrong."""
    if not (path.stat() and path.is_file() and _is_backup(path)):
        text = "%(path)s is not a backup. Name a file that `batchyard-server backup` made."
        raise Refusal("not_a_backup", text, path=path)
    try:
        contents = members(path)
        text = next(contents).read().decode()
        if (made := msgspec.json.decode(text, type=_Versioned)).format > FORMAT:
            raise too_new(path, made.version, f"backup format {made.format}")
        for _ in contents:
            pass
        return msgspec.json.decode(text, type=Header)
    except tarfile.TarError:
        raise _damaged(path, "it is cut short, or has a hole") from None
    except (msgspec.DecodeError, UnicodeError):
        raise _damaged(path, "its header cannot be read") from None


def too_new(path: Path, version: str, feature: str) -> Refusal:
    text = (
        "%(path)s is too new: Batchyard %(version)s made it, with %(feature)s. "
        "Nothing was changed. Upgrade this server first."
    )
    return Refusal("backup_too_new", text, path=path, version=version, feature=feature)


def _damaged(path: Path, how: str) -> Refusal:
    text = "%(path)s is damaged: %(how)s. Nothing was changed. Copy it again, or use another."
    return Refusal("backup_damaged", text, path=path, how=how)
