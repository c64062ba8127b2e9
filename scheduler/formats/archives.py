"""The files in a zip or tar archive, and the rules on what an archive may hold."""

import errno
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, BinaryIO, cast

from scheduler.errors import Refusal, TooLarge
from scheduler.files.names import check_path
from scheduler.formats import limits
from scheduler.formats.containers import Item, Kind, read_items, too_many_entries
from scheduler.phrases import gettext as _

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_LITTER = {".DS_Store", "Thumbs.db"}
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    OverflowError,
    RecursionError,
    ValueError,
)


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    executable: bool


def is_archive(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def list_members(file: BinaryIO, *, name: str) -> list[Member]:
    """Check every entry. Damage inside a zip entry's content shows only when that is read."""
    return [member for member, _item in _checked_members(file, name)]


def read_members(file: BinaryIO, *, name: str) -> Iterator[tuple[Member, BinaryIO]]:
    """Yield each member with its content, which can be read until the next is asked for.

    A compressed tar has one checksum, at its end: trust nothing before the iterator is exhausted.
    """
    for member, item in _checked_members(file, name):
        with _refusing_damage(name), item.open() as source:
            content = _Content(source, size=member.size, archive=name)
            yield member, cast(BinaryIO, content)


def _checked_members(file: BinaryIO, archive: str) -> Iterator[tuple[Member, Item]]:
    allowance = _allowance(file.seek(0, io.SEEK_END))
    paths = _Paths()
    expanded = 0
    with _refusing_damage(archive):
        for count, item in enumerate(read_items(file), start=1):
            expanded += item.size
            _check_totals(count, expanded, allowance)
            path = _plain_path(item.name)
            if item.kind is Kind.FOLDER or _is_litter(path):
                continue
            _check_kind(item.kind, check_path(path))
            paths.add(path)
            yield Member(path, item.size, item.executable), item
    if not paths.files:
        text = _("The archive “%(name)s” has no files in it. Pack it again with the files.")
        raise Refusal("empty_archive", text, name=archive)


def _allowance(packed: int) -> int:
    by_ratio = max(packed * limits.EXPANSION_RATIO, limits.EXPANDED_BYTES_AT_ANY_RATIO)
    return min(by_ratio, limits.EXPANDED_BYTES)


def _check_totals(count: int, expanded: int, allowance: int) -> None:
    if count > limits.ARCHIVE_ENTRIES:
        raise too_many_entries()
    if expanded > allowance:
        text = _(
            "The archive expands to more than %(limit)d bytes, the limit for one of its size. "
            "Split it, or send its largest files on their own."
        )
        raise TooLarge("archive_too_large", text, limit=allowance)


def _plain_path(name: str) -> str:
    return "/".join(part for part in name.replace("\\", "/").split("/") if part != ".")


def _is_litter(path: str) -> bool:
    *folders, last = path.split("/")
    return "__MACOSX" in folders or last in _LITTER or last.startswith("._")


def _check_kind(kind: Kind, path: str) -> None:
    match kind:
        case Kind.LINK:
            text = _(
                "“%(name)s” in the archive is a link. Pack the file itself, "
                "as “tar --dereference --hard-dereference” does."
            )
            raise Refusal("archive_link", text, name=path)
        case Kind.SPECIAL:
            text = _("“%(name)s” in the archive is a device or a pipe. Leave it out.")
            raise Refusal("archive_special_file", text, name=path)
        case Kind.ENCRYPTED:
            text = _("“%(name)s” in the archive is encrypted. Pack it again with no password.")
            raise Refusal("archive_encrypted", text, name=path)
        case Kind.UNKNOWN_COMPRESSION:
            text = _(
                "“%(name)s” in the archive is compressed by a method other than Deflate. "
                "Pack it again with Deflate, or as a .tar.gz."
            )
            raise Refusal("archive_compression", text, name=path)


class _Paths:
    """The names so far, none of which may be taken again by a file or a folder."""

    def __init__(self) -> None:
        self.files: set[str] = set()
        self._folders: set[str] = set()

    def add(self, path: str) -> None:
        if path in self.files or path in self._folders:
            raise self._duplicate(path)
        self.files.add(path)
        while (path := path.rpartition("/")[0]) and path not in self._folders:
            if path in self.files:
                raise self._duplicate(path)
            self._folders.add(path)
        if len(self._folders) > limits.ARCHIVE_ENTRIES:
            raise too_many_entries()

    @staticmethod
    def _duplicate(path: str) -> Refusal:
        text = _("“%(name)s” is in the archive twice. Rename or remove one of them.")
        return Refusal("duplicate_name", text, name=path)


class _Content(io.BufferedIOBase):
    """A member's bytes, with damage reported as a refusal."""

    def __init__(self, source: IO[bytes], *, size: int, archive: str) -> None:
        self._source = source
        self._left = size
        self._archive = archive

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        expected = self._left if size is None or size < 0 else min(size, self._left)
        with _refusing_damage(self._archive):
            data = self._source.read(expected)
        if len(data) != expected:
            raise _damaged(self._archive)
        self._left -= expected
        return data

    read1 = read


@contextmanager
def _refusing_damage(archive: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise _damaged(archive) from error
    except OSError as error:
        # gzip and bz2 report damage with no errno, and a wild offset gives EINVAL.
        # Anything else is trouble with the server's disk, and not the submitter's to mend.
        if error.errno not in (None, errno.EINVAL):
            raise
        raise _damaged(archive) from error


def _damaged(archive: str) -> Refusal:
    text = _("“%(name)s” is damaged, cut short, or not a zip or tar archive. Pack it again.")
    return Refusal("damaged_archive", text, name=archive)
