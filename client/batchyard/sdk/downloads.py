"""Writing the server's files to disk: checked, resumable, and whole or not at all."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from batchyard.sdk.connection import BLOCK_BYTES, Connection
from batchyard.sdk.errors import BatchyardError, Unreachable
from batchyard.sdk.patience import Patience


@dataclass(frozen=True)
class RemoteFile:
    url: str
    size: int
    sha256: str | None
    """None for a package, which has checksums of its own inside."""
    content: bytes | None = None
    """The bytes of a small file, if they came with its description."""

    def is_at(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        if self.sha256 is None:
            return True
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def save(
    connection: Connection, remote: RemoteFile, path: Path, advance: Callable[[int], object]
) -> bool:
    """Make ``path`` hold ``remote``, and say whether it had to be written."""
    if remote.is_at(path):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_path(path, remote.sha256 or f"{remote.url} {remote.size}")
    # What an earlier run left may be spoilt, so a mismatch earns one try from the start.
    for _ in range(2):
        if remote.content is None:
            _download(connection, remote, partial, advance)
        else:
            partial.write_bytes(remote.content)
            advance(remote.size)
        if remote.is_at(partial):
            partial.replace(path)
            return True
        partial.unlink()
    raise damaged(str(path))


def allow_running(path: Path) -> None:
    mode = path.stat().st_mode
    path.chmod(mode | (mode & 0o444) >> 2)  # for whoever may read it


def partial_path(path: Path, version: str) -> Path:
    """Where ``path`` grows. The name is short because that of ``path`` may be at the limit."""
    key = hashlib.sha256(f"{path.name} {version}".encode()).hexdigest()
    return path.with_name(f".batchyard-{key[:16]}.part")


def damaged(name: str) -> BatchyardError:
    return BatchyardError(
        "checksum_mismatch",
        f"“{name}” arrived damaged. Try again, and tell the server's admin if it lasts.",
    )


def _download(
    connection: Connection, remote: RemoteFile, partial: Path, advance: Callable[[int], object]
) -> None:
    patience = Patience()
    with partial.open("ab", buffering=BLOCK_BYTES) as file:
        furthest = file.tell()
        while file.tell() < remote.size:
            try:
                start, blocks = connection.download(remote.url, file.tell())
                file.truncate(file.seek(start))
                for block in blocks:
                    advance(file.write(block))
                return
            except Unreachable as error:
                if file.tell() > furthest:
                    furthest = file.tell()
                    patience.reset()
                patience.bear(error)
