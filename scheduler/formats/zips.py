"""A zip that is written as it is sent.

Entries are stored, not compressed, and their checksums are known. So every byte's place can be
worked out without reading any content, which gives a Content-Length and downloads that resume.
"""

import stat
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from tempfile import SpooledTemporaryFile

CHUNK_BYTES = 256 * 1024

# Records of PKWARE's APPNOTE, section 4.3. A field that is all ones points to its zip64 twin.
_LOCAL = struct.Struct("<4s5H3I2H")
_CENTRAL = struct.Struct("<4s6H3I5H2I")
_END64 = struct.Struct("<4sQ2H2I4Q")
_LOCATOR = struct.Struct("<4sIQI")
_END = struct.Struct("<4s4H2IH")
_FULL16, _FULL32 = 0xFFFF, 0xFFFF_FFFF
_VERSION, _VERSION64 = 20, 45
_MADE_ON_UNIX = 3 << 8 | _VERSION64
_UTF8_NAMES = 1 << 11
_STORED = 0


@dataclass(frozen=True)
class Entry:
    """``read(offset)`` yields the content from that offset to its end."""

    name: str
    size: int
    crc32: int
    executable: bool
    read: Callable[[int], Iterator[bytes]]


class ZipStream:
    """The same entries and ``modified`` always give the same bytes."""

    def __init__(self, entries: Callable[[], Iterable[Entry]], *, modified: datetime) -> None:
        self._entries = entries
        self._stamp = _dos_stamp(modified)

    def size(self) -> int:
        count = offset = directory_size = 0
        for entry in self._entries():
            count += 1
            directory_size += len(self._central_header(entry, offset))
            offset += len(self._local_header(entry)) + entry.size
        return offset + directory_size + len(_end_records(count, directory_size, offset))

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        """Yield the zip from byte ``start``, going through the entries once."""
        return _coalesced(self._pieces(start))

    def _pieces(self, start: int) -> Iterator[bytes]:
        count = offset = 0
        with SpooledTemporaryFile(max_size=4 * CHUNK_BYTES) as tail:
            for entry in self._entries():
                count += 1
                tail.write(self._central_header(entry, offset))
                header = self._local_header(entry)
                yield header[max(start - offset, 0) :]
                offset += len(header)
                yield from _content(entry, max(start - offset, 0))
                offset += entry.size
            tail.write(_end_records(count, tail.tell(), offset))
            tail.seek(max(start - offset, 0))
            yield from iter(partial(tail.read, CHUNK_BYTES), b"")

    def _local_header(self, entry: Entry) -> bytes:
        name = entry.name.encode()
        extra = _zip64_extra(entry.size, entry.size)
        return _LOCAL.pack(b"PK\3\4", *self._shared_fields(entry, name, extra)) + name + extra

    def _central_header(self, entry: Entry, offset: int) -> bytes:
        name = entry.name.encode()
        extra = _zip64_extra(entry.size, entry.size, offset)
        mode = stat.S_IFREG | (0o755 if entry.executable else 0o644)
        shared = self._shared_fields(entry, name, extra)
        place = _FULL32 if extra else offset
        header = _CENTRAL.pack(b"PK\1\2", _MADE_ON_UNIX, *shared, 0, 0, 0, mode << 16, place)
        return header + name + extra

    def _shared_fields(self, entry: Entry, name: bytes, extra: bytes) -> tuple[int, ...]:
        version, size = (_VERSION64, _FULL32) if extra else (_VERSION, entry.size)
        lengths = (size, size, len(name), len(extra))
        return (version, _UTF8_NAMES, _STORED, *self._stamp, entry.crc32, *lengths)


def _dos_stamp(moment: datetime) -> tuple[int, int]:
    time = moment.hour << 11 | moment.minute << 5 | moment.second // 2
    return time, max(moment.year - 1980, 0) << 9 | moment.month << 5 | moment.day


def _zip64_extra(*values: int) -> bytes:
    if max(values) < _FULL32:
        return b""
    return struct.pack(f"<2H{len(values)}Q", 1, 8 * len(values), *values)


def _end_records(count: int, size: int, offset: int) -> bytes:
    count16 = min(count, _FULL16)
    end = _END.pack(b"PK\5\6", 0, 0, count16, count16, min(size, _FULL32), min(offset, _FULL32), 0)
    if count < _FULL16 and offset + size < _FULL32:
        return end
    fields = (_END64.size - 12, _MADE_ON_UNIX, _VERSION64, 0, 0, count, count, size, offset)
    return _END64.pack(b"PK\6\6", *fields) + _LOCATOR.pack(b"PK\6\7", 0, offset + size, 1) + end


def _content(entry: Entry, offset: int) -> Iterator[bytes]:
    if offset >= entry.size:
        return
    for piece in entry.read(offset):
        offset += len(piece)
        yield piece
    if offset != entry.size:
        # A broken download is noticed; a zip with every later entry out of place may not be.
        raise OSError(f"{entry.name!r} has {offset} bytes, not the {entry.size} on record")


def _coalesced(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    size = 0
    for piece in filter(None, pieces):
        held.append(piece)
        size += len(piece)
        if size >= CHUNK_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if held:
        yield b"".join(held)
