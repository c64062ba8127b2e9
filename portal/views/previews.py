"""A glimpse of a job's files, which reads little however large they are."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from scheduler.batches import causes
from scheduler.dispatch import live_logs
from scheduler.dispatch.models import Attempt, Output
from scheduler.packages.results import LOG_NAMES, Placed

HEAD_BYTES = 8_000
LAST_WORDS_BYTES = 3_000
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


@dataclass
class Log:
    kind: str
    name: str
    text: str
    is_cut: bool
    stored: Output | None  # To download, once its attempt has ended.


def logs_of(attempt: Attempt, files: Iterable[Placed]) -> list[Log]:
    """The ends, since that is where a job says how it is doing, or what went wrong."""
    stored, logs = {file.output.kind: file.output for file in files}, []
    for kind, name in LOG_NAMES.items():
        chunk = live_logs.read(attempt, kind)
        if not chunk.ended:
            live_logs.read(attempt, kind, chunk.end)  # Has the host send what is new at once.
        if chunk.content:
            text = _from_a_line(chunk.content, is_cut=chunk.start > 0)
            logs.append(Log(kind, name, text, chunk.start > 0, stored.get(kind)))
    return logs


def last_words(attempts: list[Attempt | None]) -> list[str]:
    """The last lines of each attempt's standard error, or else of its standard output."""
    logs = Output.objects.filter(attempt__in=filter(None, attempts), kind__in=LOG_NAMES, size__gt=0)
    chosen = {log.attempt_id: log for log in logs.order_by("-kind")}
    return [_tail(chosen[a.pk]) if a and a.pk in chosen else "" for a in attempts]


def _tail(log: Output) -> str:
    start = max(log.size - LAST_WORDS_BYTES, 0)
    with log.open() as opened:
        opened.seek(start)
        return _from_a_line(opened.read(LAST_WORDS_BYTES), is_cut=start > 0)


def _from_a_line(tail: bytes, *, is_cut: bool) -> str:
    """As a terminal would show it: without colour codes, and a redrawn line in its last form."""
    text = (tail.partition(b"\n")[2] or tail if is_cut else tail).decode(errors="replace")
    lines = causes.ESCAPES.sub("", text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)
