"""A table of jobs, read from CSV, TSV, xlsx or JSON Lines. docs/tables.md gives the rules."""

import io
import re
from collections.abc import Collection
from functools import partial
from typing import BinaryIO

from scheduler.errors import FaultList, TooLarge
from scheduler.formats import limits
from scheduler.formats.columns import Row, Table, column_key
from scheduler.formats.delimited import read_delimited
from scheduler.formats.json_lines import read_json_lines
from scheduler.formats.text import check_line_count, read_lines
from scheduler.formats.workbooks import read_workbook, unreadable_workbook
from scheduler.phrases import gettext as _

__all__ = ["Row", "Table", "column_key", "read_table"]

_ZIP = b"PK\3\4"
_XLS_OR_ENCRYPTED_XLSX = b"\xd0\xcf\x11\xe0"
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_table(
    file: BinaryIO,
    *,
    name: str,
    faults: FaultList,
    wanted: Collection[str] = (),
    encoding: str = "",
) -> Table:
    """Read the headings now and the rows as they are asked for, so keep ``file`` open.

    A faulty row goes to ``faults`` and is skipped. A fault of the whole file is raised, here or
    from ``rows``. ``wanted`` names the columns that the caller could use: it tells the header from
    a title, and headings that match come out in its spelling.
    """
    _check_size(file)
    file.seek(0)
    magic = file.read(4)
    if magic == _XLS_OR_ENCRYPTED_XLSX:
        raise unreadable_workbook(name)
    if magic == _ZIP:
        return read_workbook(file, name=name, faults=faults, wanted=wanted)
    check_line_count(file)
    lines = partial(read_lines, file, encoding)
    if name.lower().endswith((".jsonl", ".ndjson", ".json")) or _JSON_START.match(
        next(lines(), "")
    ):
        return read_json_lines(lines, faults=faults, wanted=wanted)
    return read_delimited(lines(), name=name, faults=faults, wanted=wanted)


def _check_size(file: BinaryIO) -> None:
    if file.seek(0, io.SEEK_END) > limits.TABLE_BYTES:
        text = _("The table is larger than %(limit)d bytes. Split it into several batches.")
        raise TooLarge("table_too_large", text, limit=limits.TABLE_BYTES)
