"""An xlsx workbook's first sheet with anything on it, as lines of text cells."""

import shutil
import zipfile
import zlib
from collections.abc import Collection, Iterator
from datetime import datetime, time, timedelta
from itertools import chain, islice
from tempfile import NamedTemporaryFile
from typing import BinaryIO
from xml.parsers.expat import ExpatError

from django.utils.translation import gettext as _
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from scheduler.errors import FaultList, Refusal
from scheduler.formats import limits
from scheduler.formats.columns import Table, empty_table
from scheduler.formats.containers import open_zip
from scheduler.formats.grid import SAMPLE_ROWS, Record, find_header, make_table
from scheduler.formats.sheet_survey import Survey, Surveyor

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
        records = _records(*_first_sheet(file))
    except _DAMAGE as error:
        raise unreadable_workbook(name) from error
    sample = list(islice(records, SAMPLE_ROWS))
    return make_table(find_header(sample, wanted), chain(sample, records), wanted, faults)


def unreadable_workbook(name: str) -> Refusal:
    text = _(
        "“%(name)s” is damaged, has a password, or is not an xlsx workbook. "
        "Save it as .xlsx with no password, or as “CSV UTF-8”."
    )
    return Refusal("bad_workbook", text, name=name)


def _first_sheet(file: BinaryIO) -> tuple[CalamineSheet, Survey]:
    # Given a path, calamine goes by the suffix. Given bytes, it tries formats not surveyed here.
    with open_zip(file) as archive, NamedTemporaryFile(suffix=".xlsx") as copy:
        surveyor = Surveyor(archive)
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.flush()
        with CalamineWorkbook.from_path(copy.name) as workbook:
            for sheet in workbook.sheets_metadata:
                visible = sheet.visible == SheetVisibleEnum.Visible
                if visible and (survey := surveyor.survey(sheet.name)).filled:
                    return workbook.get_sheet_by_name(sheet.name), survey
    raise empty_table()


def _records(sheet: CalamineSheet, survey: Survey) -> Iterator[Record]:
    # iter_rows starts at row 1, but at the first column in use.
    margin = [""] * (sheet.start[1] if sheet.start else 0)
    broken = dict(survey.broken)
    for line, values in enumerate(sheet.iter_rows() if sheet.start else (), start=1):
        cells = margin + [_text(value) for value in values]
        if line in broken:
            yield Record(line, cells, _broken_cell(line, *broken.pop(line)))
        elif max(map(len, cells)) > limits.CELL_CHARACTERS:
            yield Record(line, cells, limits.long_cell(line))
        elif any(cells):
            yield Record(line, cells)
    for line, (column, error) in broken.items():
        yield Record(line, [], _broken_cell(line, column, error))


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
