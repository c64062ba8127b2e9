"""Grey pictures: read from PGM files, and written as PNG."""

import re
import struct
import zlib
from pathlib import Path
from typing import NamedTuple

_GAP = rb"(?:\s|#[^\n]*\n)+"
_PGM = re.compile(rb"P5" + 3 * (_GAP + rb"(\d{1,9})") + rb"\s")


class Picture(NamedTuple):
    width: int
    pixels: bytes  # Row after row, 0 for black and 255 for white.

    @property
    def height(self) -> int:
        return len(self.pixels) // self.width

    def rows(self) -> list[bytes]:
        return [self.pixels[at : at + self.width] for at in range(0, len(self.pixels), self.width)]


def read_pgm(path: Path) -> Picture:
    data = path.read_bytes()
    header = _PGM.match(data)
    width, height, white = map(int, header.groups()) if header else (0, 0, 0)
    if not (header and width and height and 0 < white < 256):
        raise ValueError(f"{path} is not a binary PGM of 8 bits. ffmpeg -pix_fmt gray makes one.")
    pixels = data[header.end() :][: width * height]
    if len(pixels) < width * height:
        raise ValueError(f"{path} is cut short. Copy it again, or leave it out.")
    return Picture(width, pixels.translate(bytes(min(255 * n // white, 255) for n in range(256))))


def as_png(picture: Picture) -> bytes:
    def chunk(content: bytes) -> bytes:
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = struct.pack(">IIB4x", picture.width, picture.height, 8)
    rows = zlib.compress(b"".join(b"\0" + row for row in picture.rows()))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + chunk(b"IDAT" + rows) + chunk(b"IEND")
