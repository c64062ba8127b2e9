"""The sheet of an xlsx workbook that holds the table, as lines of text cells."""

import shutil
import zipfile
import zlib
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, suppress
from datetime import datetime, time, timedelta
from itertools import chain, count, islice
from tempfile import NamedTemporaryFile
from typing import BinaryIO
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from scheduler.errors import FaultList, Refusal
from scheduler.formats import limits
from scheduler.formats.columns import Table, empty_table
from scheduler.formats.containers import open_zip
from scheduler.formats.grid import SAMPLE_ROWS, Header, Record, find_header, make_table
from scheduler.formats.sheet_survey import Survey, Surveyor
from scheduler.phrases import gettext as _

_DAMAGE = (
    CalamineError,
    ExpatError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    NotImplementedError,
    ValueError,
)


def read_workbook(
    file: BinaryIO, *, name: str, faults: FaultList, wanted: Collection[str]
) -> Table:
    try:
        with closing(_filled_sheets(file)) as sheets:
            header, records = _choose_sheet(sheets, wanted)
    except _DAMAGE as error:
        raise unreadable_workbook(name) from error
    return make_table(header, records, wanted, faults)


def unreadable_workbook(name: str) -> Refusal:
    text = _(
        "“%(name)s” is damaged, has a password, or is not an xlsx workbook. "
        "Save it as .xlsx with no password, or as “CSV UTF-8”."
    )
    return Refusal("bad_workbook", text, name=name)


def _choose_sheet(
    sheets: Iterator[Iterator[Record]], wanted: Collection[str]
) -> tuple[Header, Iterator[Record]]:
    """Take the first sheet, unless it is a cover note and a later one has the wanted columns."""
    readings = (_with_header(records, wanted) for records in sheets)
    if not (first := next(readings, None)):
        raise empty_table()
    if first[0].matches or not wanted:
        return first
    with suppress(Refusal):  # A fault in a sheet that nobody asked for is no reason to refuse.
        for header, records in readings:
            if header.matches:
                return header, records
    return first


def _with_header(
    records: Iterator[Record], wanted: Collection[str]
) -> tuple[Header, Iterator[Record]]:
    sample = list(islice(records, SAMPLE_ROWS))
    return find_header(sample, wanted), chain(sample, records)


def _filled_sheets(file: BinaryIO) -> Generator[Iterator[Record], None, None]:
    # Given a path, calamine goes by the suffix. Given bytes, it tries formats not surveyed here.
    with open_zip(file) as archive, NamedTemporaryFile(suffix=".xlsx") as copy:
        surveyor = Surveyor(archive)
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        with CalamineWorkbook.from_path(copy.name) as workbook:
            for sheet in workbook.sheets_metadata[: limits.SHEETS]:
                visible = sheet.visible == SheetVisibleEnum.Visible
                if visible and (survey := surveyor.survey(sheet.name)).filled:
                    yield _records(workbook.get_sheet_by_name(sheet.name), survey)


def _records(sheet: CalamineSheet, survey: Survey) -> Iterator[Record]:
    broken = dict(survey.broken)
    for line, cells in enumerate(_lines(sheet), start=1):
        if line in broken:
            yield Record(line, cells, _broken_cell(line, *broken.pop(line)))
        elif max(map(len, cells)) > limits.CELL_CHARACTERS:
            yield Record(line, cells, limits.long_cell(line))
        elif any(cells):
            yield Record(line, cells)
    for line, (column, error) in broken.items():
        yield Record(line, [], _broken_cell(line, column, error))


def _lines(sheet: CalamineSheet) -> Iterator[list[str]]:
    """A cell that is merged downwards counts in each row that it covers."""
    if not sheet.start:
        return
    merged = {top: end[0] for top, end in sheet.merged_cell_ranges or () if top[1] == end[1]}
    margin = [""] * sheet.start[1]  # iter_rows starts at row 1, but at the first column in use.
    spans: dict[int, tuple[int, str]] = {}
    for row, values in enumerate(_values(sheet)):
        cells = margin + [_text(value) for value in values]
        if merged and any(cells):
            spans |= {i: (merged[row, i], c) for i, c in enumerate(cells) if (row, i) in merged}
            spans = {i: span for i, span in spans.items() if span[0] >= row}
            cells = [spans[i][1] if i in spans else cell for i, cell in enumerate(cells)]
        yield cells


def _values(sheet: CalamineSheet) -> Iterator[Sequence[object]]:
    rows = sheet.iter_rows()
    for line in count(1):
        try:
            values = next(rows)
        except StopIteration:
            return
        except BaseException as error:
            # A panic in calamine is not an Exception, and its class cannot be imported.
            if type(error).__name__ not in ("PanicException", "OverflowError"):
                raise
            text = _(
                "Line %(line)d has a date or time that is out of range. Format it as a number."
            )
            raise Refusal("error_cell", text, line=line) from error
        yield values


def _broken_cell(line: int, column: int, error: str) -> Refusal:
    if error:
        text = _("Line %(line)d has the error %(error)s in column %(column)d. Mend that cell.")
        return Refusal("error_cell", text, line=line, column=column, error=error)
    text = _(
        "Line %(line)d has a formula in column %(column)d that was never calculated. "
        "Open the workbook in a spreadsheet program and save it."
    )
    return Refusal("error_cell", text, line=line, column=column)


def _text(value: object) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case float():
            # Spreadsheets show 15 digits, so 0.1 + 0.2 is 0.3 to whoever made the sheet.
            return str(int(value)) if value.is_integer() and abs(value) < 1e16 else f"{value:.15g}"
        case datetime() | time():
            return value.isoformat()
        case timedelta():
            return _duration(value)
    return str(value).strip()


def _duration(value: timedelta) -> str:
    hours, rest = divmod(abs(value), timedelta(hours=1))
    sign = "-" if value < timedelta() else ""
    return f"{sign}{hours:02}{str(rest).removeprefix('0')}"
