"""Finding the files that a submitter names, and the names that jobs will see them under."""

import glob
import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from batchyard.names import is_glob
from batchyard.sdk.connection import BLOCK_BYTES
from batchyard.sdk.errors import BatchyardError, explaining_file_errors

CLUTTER = frozenset({".git", "__pycache__", ".DS_Store"})


@dataclass(slots=True, eq=False)
class LocalFile:
    path: Path
    name: str
    size: int
    executable: bool
    input: str | None = None
    """Shared by the files that make one job together."""
    sha256: str = ""

    @classmethod
    def at(cls, path: Path, name: str) -> "LocalFile":
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BatchyardError("local_file", f"“{path}” is not an ordinary file.")
        return cls(path, name, status.st_size, bool(status.st_mode & stat.S_IXUSR))

    def blocks(self, start: int = 0, length: int | None = None) -> Iterator[bytes]:
        """Exactly the bytes asked for: a request has already promised their number."""
        left = self.size - start if length is None else length
        # Inside a request, a bare OSError would pass for a cut connection and be tried again.
        with explaining_file_errors(), self.path.open("rb") as source:
            source.seek(start)
            while left:
                if not (block := source.read(min(left, BLOCK_BYTES))):
                    raise self.changed()
                left -= len(block)
                yield block

    def digest(self, advance: Callable[[int], object]) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
            advance(len(block))
        return digest.hexdigest()

    def changed(self) -> BatchyardError:
        return BatchyardError(
            "file_changed", f"“{self.path}” changed while it was being sent. Submit again."
        )


def locate(typed: str, base: Path) -> Path:
    # Not `resolve`: a link keeps the name that the submitter knows it by.
    return Path(os.path.abspath(base / os.path.expanduser(typed)))  # noqa: PTH100, PTH111


def one_file(typed: str, base: Path) -> LocalFile:
    path = locate(typed, base)
    if not path.exists():
        raise _no_match(typed, base)
    return LocalFile.at(path, _name(path, base, path.parent))


def gather(pattern: str, base: Path) -> list[LocalFile]:
    """The files of every file and folder that ``pattern`` matches."""
    return _found(pattern, base, group=False)


def gather_inputs(pattern: str, base: Path) -> list[LocalFile]:
    """Like `gather`, with each matching folder's files marked as one job's."""
    return _found(pattern, base, group=True)


def _found(pattern: str, base: Path, *, group: bool) -> list[LocalFile]:
    files = []
    for path, name in _matches(pattern, base):
        if not path.is_dir():
            files.append(LocalFile.at(path, name))
            continue
        for file in walk(path, name):
            file.input = (name or path.name) if group else None
            files.append(file)
    if not files:
        raise _no_match(pattern, base)
    return files


def _matches(pattern: str, base: Path) -> Iterator[tuple[Path, str]]:
    if not pattern or "\0" in pattern:
        return
    whole = locate(pattern, base)
    if os.path.lexists(whole):  # even "run[1].dat", which looks like a glob
        yield whole, _name(whole, base, whole.parent)
        return
    parts = Path(pattern).parts
    fixed = list(takewhile(lambda part: not is_glob(part), parts))
    root = locate(str(Path(*fixed)), base)
    wild = "/".join(parts[len(fixed) :]) + ("/" if pattern.endswith("/") else "")
    if len(fixed) == len(parts):
        return
    for match in sorted(glob.glob(wild, root_dir=root, recursive=True)):  # noqa: PTH207
        path = root / match
        # A final ** matches every file below, so the folders that it matches would be repeats.
        if not (parts[-1] == "**" and path.is_dir()) and not _lies_in_clutter(Path(match), root):
            yield path, _name(path, base, root)


def _is_clutter(path: Path) -> bool:
    """A virtual environment is large, and works only where it was made."""
    return path.name in CLUTTER or os.path.lexists(path / "pyvenv.cfg")


def _lies_in_clutter(match: Path, root: Path) -> bool:
    return any(_is_clutter(root / step) for step in (match, *match.parents[:-1]))


def _name(path: Path, base: Path, otherwise_from: Path) -> str:
    start = base if path.is_relative_to(base) else otherwise_from
    return "/".join(path.relative_to(start).parts)


def walk(folder: Path, name: str = "", above: frozenset[Path] = frozenset()) -> Iterator[LocalFile]:
    real = folder.resolve()
    if real in above:  # a link back to a folder that we are in
        return
    for path in sorted(folder.iterdir()):
        inner = f"{name}/{path.name}" if name else path.name
        if _is_clutter(path):
            continue
        if path.is_dir():
            yield from walk(path, inner, above | {real})
        elif path.is_file():
            yield LocalFile.at(path, inner)
        elif not path.exists():
            raise BatchyardError("missing_file", f"“{path}” is a link to nothing.")


def _no_match(pattern: str, base: Path) -> BatchyardError:
    if locate(pattern, base).is_dir() and pattern:
        return BatchyardError("missing_file", f"The folder “{pattern}” holds no files.")
    what = "No file matches" if is_glob(pattern) else "There is no file"
    where = "" if Path(pattern).is_absolute() else f" in {base}"
    return BatchyardError("missing_file", f"{what} “{pattern}”{where}.")
