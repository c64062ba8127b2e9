"""A glimpse of a job's files, which reads little however large they are."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from scheduler.dispatch.models import Output
from scheduler.packages.results import Placed

HEAD_BYTES = 8_000
TAIL_BYTES = 64_000
MAX_IMAGE_BYTES = 20_000_000
MAX_PREVIEWS = 12
IMAGE_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}


@dataclass
class Preview:
    file: Placed
    text: str = ""
    is_cut: bool = False
    is_image: bool = False


def image_type(output: Output) -> str | None:
    return IMAGE_TYPES.get(PurePosixPath(output.name).suffix.lower())


def of_outputs(files: Iterable[Placed]) -> list[Preview]:
    return [_of_output(f) if n < MAX_PREVIEWS else Preview(f) for n, f in enumerate(files)]


def _of_output(file: Placed) -> Preview:
    output = file.output
    if image_type(output):
        return Preview(file, is_image=0 < output.size <= MAX_IMAGE_BYTES)
    with output.open() as opened:
        text = _as_text(opened.read(HEAD_BYTES))
    return Preview(file, text, is_cut=output.size > HEAD_BYTES)


def _as_text(head: bytes) -> str:
    """Nothing, unless it is UTF-8. The last character may have been cut in two."""
    try:
        return "" if b"\0" in head else codecs.getincrementaldecoder("utf-8-sig")().decode(head)
    except UnicodeDecodeError:
        return ""


def of_log(file: Placed) -> Preview:
    """The end, since that is where a job says what went wrong."""
    start = max(file.output.size - TAIL_BYTES, 0)
    with file.output.open() as opened:
        opened.seek(start)
        tail = opened.read(TAIL_BYTES)
    if start:
        tail = tail.partition(b"\n")[2] or tail
    return Preview(file, tail.decode(errors="replace"), is_cut=bool(start))
