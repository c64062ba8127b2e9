"""What must be known about an xlsx workbook before calamine loads a sheet of it.

calamine allocates the whole rectangle between a sheet's far corners, with a copy of a shared string
for each use, and ends the process if it cannot. It also reads error cells as empty ones.
"""

import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from xml.parsers import expat

from scheduler.errors import TooLarge
from scheduler.formats import limits
from scheduler.formats.containers import Kind, zip_kind
from scheduler.phrases import gettext as _

_LETTERS = re.compile(r"[A-Za-z]{1,3}")


@dataclass
class Survey:
    """``broken`` maps a line to its first cell that has no usable value, as (column, error)."""

    filled: bool = False
    broken: dict[int, tuple[int, str]] = field(default_factory=dict)


class Surveyor:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        infos = archive.infolist()
        _check_size(sum(info.file_size for info in infos))
        self._archive = archive
        self._parts = {info.filename.replace("\\", "/").lower(): info for info in infos}
        usable = all(zip_kind(info) in (Kind.FILE, Kind.FOLDER) for info in infos)
        if not usable or len(self._parts) < len(infos):
            raise zipfile.BadZipFile("Not packed as a workbook is")
        self._sheet_parts = self._find_sheets()
        self._strings = _StringLengths()
        if "xl/sharedstrings.xml" in self._parts:
            strings = self._strings
            self._parse("xl/sharedstrings.xml", strings.start, strings.text)

    def survey(self, sheet: str) -> Survey:
        scan = _SheetScan(self._strings.lengths)
        self._parse(self._sheet_parts[sheet], scan.start, scan.text, scan.end)
        return scan.survey

    def _find_sheets(self) -> dict[str, str]:
        links = self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        targets = {link["Id"]: link["Target"].lower().lstrip("/") for link in links}
        sheets = reversed(self._elements("xl/workbook.xml", "sheet"))
        return {s["name"]: "xl/" + targets[s["id"]].removeprefix("xl/") for s in sheets}

    def _elements(self, part: str, name: str) -> list[dict[str, str]]:
        found: list[dict[str, str]] = []

        def start(tag: str, attributes: dict[str, str]) -> None:
            if _local(tag) == name:
                found.append({_local(key): value for key, value in attributes.items()})

        self._parse(part, start)
        return found

    def _parse(
        self, part: str, start: Callable, text: Callable | None = None, end: Callable | None = None
    ) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = _refuse_doctype
        parser.StartElementHandler = start
        parser.CharacterDataHandler = text
        parser.EndElementHandler = end
        with self._archive.open(self._parts[part]) as xml:
            while chunk := xml.read(2**20):
                parser.Parse(chunk)
        parser.Parse(b"", True)


class _StringLengths:
    def __init__(self) -> None:
        self.lengths: list[int] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if _local(tag) == "si":
            self.lengths.append(0)
        if max(len(self.lengths), int(attributes.get("uniqueCount", 0))) > limits.SHEET_CELLS:
            raise _too_many_cells()

    def text(self, text: str) -> None:
        if self.lengths:
            self.lengths[-1] += len(text)


class _SheetScan:
    def __init__(self, string_lengths: list[int]) -> None:
        self.survey = Survey()
        self._string_lengths = string_lengths
        self._line = self._column = self._height = self._width = self._characters = 0
        self._type = self._value = self._inside = ""
        self._has_formula = self._has_value = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._inside = tag = _local(tag)
        if tag == "c":
            self._start_cell(attributes)
        elif tag == "row":
            self._line, self._column = int(attributes.get("r", self._line + 1)), 0
        elif tag == "f":
            self._has_formula = True
        elif tag in ("v", "is"):
            self._has_value = True

    def text(self, text: str) -> None:
        if self._inside in ("v", "t"):
            self._value = (self._value + text)[:20]  # Enough for an index or an error.

    def end(self, tag: str) -> None:
        self._inside = ""
        if _local(tag) == "c" and (self._has_value or self._has_formula):
            self._end_cell()

    def _start_cell(self, attributes: dict[str, str]) -> None:
        if address := attributes.get("r"):
            letters = address.rstrip("0123456789")
            self._line, self._column = int(address[len(letters) :]), _column_number(letters)
        else:
            self._column += 1
        self._type, self._value = attributes.get("t", ""), ""
        self._has_formula = self._has_value = False

    def _end_cell(self) -> None:
        uncalculated = self._has_formula and not self._value and self._type != "str"
        if self._type == "e" or uncalculated:
            self.survey.broken.setdefault(self._line, (self._column, self._value))
        if self._type == "s" and self._value:
            self._characters += self._string_lengths[int(self._value)]
            _check_size(self._characters)
        if self._value:
            self.survey.filled = True
        self._height, self._width = max(self._height, self._line), max(self._width, self._column)
        limits.check_columns(self._column, self._line)
        if self._height * self._width > limits.SHEET_CELLS:
            raise _too_many_cells()


@lru_cache(maxsize=256)
def _local(name: str) -> str:
    return name.rpartition(":")[2]


@lru_cache(maxsize=limits.COLUMNS)
def _column_number(letters: str) -> int:
    if not _LETTERS.fullmatch(letters):
        raise ValueError("Not a cell address")
    return sum((ord(letter) - 64) * 26**i for i, letter in enumerate(reversed(letters.upper())))


def _refuse_doctype(*declaration: object) -> None:
    raise ValueError("Entities can expand without bound, and no spreadsheet writes them")


def _check_size(size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        text = _(
            "The workbook expands to more than %(limit)d bytes. Save the sheet as “CSV UTF-8”."
        )
        raise TooLarge("table_too_large", text, limit=limits.WORKBOOK_BYTES)


def _too_many_cells() -> TooLarge:
    text = _(
        "The sheet spans more than %(limit)d cells. "
        "Clear any stray cells far from the table, or save it as “CSV UTF-8”."
    )
    return TooLarge("table_too_large", text, limit=limits.SHEET_CELLS)
