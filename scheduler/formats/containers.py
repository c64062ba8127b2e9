"""Zip and tar entries in one shape, as yet unchecked. The rules are in `archives`."""

import bz2
import gzip
import lzma
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import IO, Any, BinaryIO, Self, cast

from scheduler.errors import TooLarge
from scheduler.formats import limits
from scheduler.phrases import gettext as _

_ENCRYPTED, _UTF8_NAME = 1, 1 << 11
_UNICODE_PATH = 0x7075
_TAR_METADATA_BYTES = 2**20
_TAR_PADDING_BYTES = 2**24
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()
    SPECIAL = auto()
    ENCRYPTED = auto()
    UNKNOWN_COMPRESSION = auto()


@dataclass(frozen=True)
class Item:
    name: str
    kind: Kind
    size: int
    executable: bool
    open: Callable[[], IO[bytes]]


def read_items(file: BinaryIO) -> Iterator[Item]:
    """Go by content, since browsers unpack a .tar.gz and keep its name."""
    file.seek(0)
    magic = file.read(8)
    file.seek(0)
    if magic.startswith((b"PK\3\4", b"PK\5\6", b"PK\7\x08")):
        return _zip_items(file)
    for pattern, decompress in _DECOMPRESSORS.items():
        if re.match(pattern, magic):
            return _tar_items(decompress(file))
    return _tar_items(file)


def too_many_entries() -> TooLarge:
    text = _("The archive has too many entries: the limit is %(limit)d. Split it into several.")
    return TooLarge("too_many_entries", text, limit=limits.ARCHIVE_ENTRIES)


def open_zip(file: BinaryIO) -> zipfile.ZipFile:
    # ZipFile loads the whole directory, and has no public way to ask for its size first.
    end = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    count, size = end[4:6] if end else (0, 0)
    if count > limits.ARCHIVE_ENTRIES or size > limits.ZIP_DIRECTORY_BYTES:
        raise too_many_entries()
    archive = zipfile.ZipFile(file)
    if len(archive.infolist()) < count:
        raise zipfile.BadZipFile("The directory has lost entries")
    return archive


def zip_kind(info: zipfile.ZipInfo) -> Kind:
    file_type = stat.S_IFMT(info.external_attr >> 16)
    if info.filename.endswith(("/", "\\")) or file_type == stat.S_IFDIR:
        return Kind.FOLDER
    if file_type == stat.S_IFLNK:
        return Kind.LINK
    # Not pipes: zip marks what it read from standard input as one, and stores the content.
    if file_type in (stat.S_IFBLK, stat.S_IFCHR, stat.S_IFSOCK):
        return Kind.SPECIAL
    if info.flag_bits & _ENCRYPTED:
        return Kind.ENCRYPTED
    # zipfile knows bzip2 and LZMA too, but expands them in memory with no bound.
    known = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    return Kind.FILE if known else Kind.UNKNOWN_COMPRESSION


def _zip_items(file: BinaryIO) -> Iterator[Item]:
    with open_zip(file) as archive:
        for info in archive.infolist():
            executable = bool(info.external_attr >> 16 & stat.S_IXUSR)
            content = partial(archive.open, info)
            yield Item(_zip_name(info), zip_kind(info), info.file_size, executable, content)


def _zip_name(info: zipfile.ZipInfo) -> str:
    if info.flag_bits & _UTF8_NAME:
        return info.orig_filename
    raw = info.orig_filename.encode("cp437")
    try:
        # Linux and macOS tools write UTF-8 and do not say so.
        return (_unicode_path(info.extra, raw) or raw).decode()
    except UnicodeDecodeError:
        return info.orig_filename


def _unicode_path(extra: bytes, raw_name: bytes) -> bytes:
    """The UTF-8 name that Windows tools put beside one in the local code page."""
    prefix = struct.pack("<BI", 1, zlib.crc32(raw_name))
    while len(extra) >= 4:
        tag, size = struct.unpack_from("<2H", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if tag == _UNICODE_PATH and field.startswith(prefix):
            return field.removeprefix(prefix)
    return b""


class _StrictHeader(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        # Left alone, tarfile takes a broken or missing header for the end, and files go missing.
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(error) from error

    def _proc_member(self, archive: tarfile.TarFile) -> Self:
        # Long names and extended headers are read into memory whole.
        if self.size < 0 or (not self.isreg() and self.size > _TAR_METADATA_BYTES):
            raise tarfile.ReadError("A header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_items(stream: BinaryIO) -> Iterator[Item]:
    with tarfile.TarFile(fileobj=stream, tarinfo=_StrictHeader, encoding="utf-8") as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # Or it keeps every header.
            if info.size < 0:
                raise tarfile.ReadError("An extended header has an impossible size")
            content = cast(Callable[[], IO[bytes]], partial(archive.extractfile, info))
            executable = bool(info.mode & stat.S_IXUSR)
            yield Item(info.name, _tar_kind(info), info.size, executable, content)
    # Reading to the end verifies the compressor's checksum, and that the end was the real one.
    if stream.read(_TAR_PADDING_BYTES).strip(b"\0"):
        raise tarfile.ReadError("There is data after the end mark")


def _tar_kind(info: tarfile.TarInfo) -> Kind:
    if info.isreg():
        return Kind.FILE
    if info.isdir():
        return Kind.FOLDER
    return Kind.LINK if info.issym() or info.islnk() else Kind.SPECIAL
