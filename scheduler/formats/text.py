"""A text table's bytes as lines."""

import io
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, cast

import webencodings

from scheduler.errors import Refusal, TooLarge
from scheduler.formats import limits
from scheduler.phrases import gettext as _

_CHUNK_BYTES = 64 * 1024


def read_lines(file: BinaryIO, encoding: str) -> Iterator[str]:
    """Yield the lines from the start, each ending in LF whether it had LF, CRLF or CR."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    count, rest = 0, ""
    try:
        for chunk in _decoded(file, encoding):
            text = rest + newlines.decode(chunk)
            if "\0" in text:
                raise _undecodable(count + 1 + text.count("\n", 0, text.index("\0")))
            *lines, rest = text.split("\n")
            yield from (line + "\n" for line in lines)
            count += len(lines)
            if len(rest) > limits.ROW_CHARACTERS:
                raise limits.long_row(count + 1)
    except UnicodeDecodeError as error:
        raise _undecodable(count + 1 + _line_ends(error.object[: error.start])) from error
    if rest:
        yield rest + "\n"


def check_line_count(file: BinaryIO) -> None:
    """Counting bytes refuses in a second what parsing would take a minute to reach."""
    if sum(map(_line_ends, _chunks(file))) > limits.LINES:
        text = _("The table has more than %(limit)d lines. Split it into several batches.")
        raise TooLarge("too_many_rows", text, limit=limits.LINES)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, _CHUNK_BYTES), b"")


def _line_ends(data: bytes) -> int:
    return data.count(b"\n") or data.count(b"\r")


def _decoded(file: BinaryIO, encoding: str) -> Iterator[str]:
    if encoding and not (encoding.isascii() and webencodings.lookup(encoding)):
        text = _(
            "The encoding “%(encoding)s” is not known. "
            "Use a name such as utf-8, windows-1252, macintosh, shift_jis or utf-16le."
        )
        raise Refusal("unknown_encoding", text, field="encoding", encoding=encoding[:80])
    decoded = webencodings.iter_decode(_chunks(file), encoding or "utf-8", errors="strict")[0]
    return cast(Iterator[str], decoded)


def _undecodable(line: int) -> Refusal:
    text = _(
        "Line %(line)d cannot be read as text. Name the table's encoding with “encoding” "
        "(such as windows-1252 or utf-16le), or save it again as “CSV UTF-8”."
    )
    return Refusal("bad_encoding", text, line=line)
