"""Lines of cells, from a CSV file or a sheet, as a table: which is the header, and which fit it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from scheduler.errors import FaultList, Refusal
from scheduler.formats import limits
from scheduler.formats.columns import Row, Table, column_key, column_names, empty_table
from scheduler.formats.numbers import looks_numeric
from scheduler.phrases import gettext as _

SAMPLE_ROWS = 200

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?", re.IGNORECASE)
_UNIT = re.compile(r"-|\([^\d\s,]+\d?\)|\[[^\d\s,]+\d?\]")


@dataclass
class Record:
    """A line that is not blank. One with a ``fault`` could not be read."""

    line: int
    cells: list[str]
    fault: Refusal | None = None
    starts_quoted: bool = False

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True)
class Header:
    """``rival`` is an earlier line that could as well be the header."""

    record: Record
    headings: list[str]
    matches: int
    rival: Record | None

    @cached_property
    def width(self) -> int:
        return max((i + 1 for i, heading in enumerate(self.headings) if heading), default=0)

    def fits(self, record: Record) -> bool:
        return len(record.cells) >= self.width and not any(record.cells[self.width :])


def find_header(sample: Sequence[Record], wanted: Collection[str]) -> Header:
    """Pick the line that names most of ``wanted``, or else the first that is not a title."""
    if not sample:
        raise empty_table()
    keys = set(map(column_key, wanted)) - {""}
    matches = [_matches(record, keys) for record in sample]
    if not any(matches):
        matches = [_matches(record, {"name"}) for record in sample]
    by_shape = _first_under_title(sample)
    index = max(range(len(sample)), key=lambda i: (matches[i], i == by_shape))
    record, rival = sample[index], None
    if index > by_shape and not _is_surely_header(sample, index, matches[index]):
        if any(map(looks_numeric, record.filled)):
            index, record = by_shape, sample[by_shape]  # A value that happens to be a wanted name.
        else:
            rival = sample[by_shape]
    padding = [""] if _lacks_row_name_heading(record, sample[index + 1 :]) else []
    return Header(record, padding + record.cells, matches[index], rival)


def _matches(record: Record, keys: set[str]) -> int:
    return len(keys.intersection(map(column_key, record.filled[: limits.COLUMNS])))


def _first_under_title(sample: Sequence[Record]) -> int:
    for index, record in enumerate(sample):
        if not _is_title(record, sample[index + 1 :]):
            return 0 if any(map(looks_numeric, record.filled)) else index
    return 0


def _is_title(record: Record, below: Sequence[Record]) -> bool:
    if record.fault:
        return False
    if len(record.filled) > 1:
        return record.filled[0].startswith("# ") or _is_set_apart(record, below)
    # R writes a table of one column as a lone heading over row names and values.
    return not (record.starts_quoted and _has_row_names(record, below))


def _is_set_apart(record: Record, below: Sequence[Record]) -> bool:
    """Whether ``record`` is in a block of notes, above a blank line and a wider row of words."""
    for last, after in pairwise([record, *below]):
        if after.line > last.line + 1:
            wider = len(after.filled) > len(record.filled)
            return wider and not any(map(looks_numeric, after.filled))
    return False


def _is_surely_header(sample: Sequence[Record], index: int, matches: int) -> bool:
    record = sample[index]
    width = len(record.filled)
    return (
        matches >= min(width, 2)
        or record.line > sample[index - 1].line + 1
        or all(len(above.filled) < width for above in sample[:index])
    )


def _has_row_names(header: Record, rows: Sequence[Record]) -> bool:
    unnamed = header.cells[:1] == [""] and all(row.cells[:1] != [""] for row in rows)
    return unnamed or _lacks_row_name_heading(header, rows)


def _lacks_row_name_heading(header: Record, rows: Sequence[Record]) -> bool:
    """Whether this is R's write.table. A forgotten heading looks alike, so ask for R's signs."""
    rows = [row for row in rows if not row.fault]
    if not rows or any(len(row.cells) != len(header.cells) + 1 for row in rows):
        return False
    names = [row.cells[0] for row in rows]
    if len(set(names)) < len(names) or not any(row.cells[-1] for row in rows):
        return False
    if header.starts_quoted and all(row.starts_quoted for row in rows):
        return len(header.cells) > 1 or any(map(looks_numeric, rows[0].cells))
    counted = names == [str(number + 1) for number in range(len(rows))]
    return counted and len(rows) > 2 and len(header.cells) > 1


def make_table(
    header: Header, records: Iterable[Record], wanted: Collection[str], faults: FaultList
) -> Table:
    _check_header(header)
    names = column_names(header.headings[: header.width], wanted, header.record.line)
    return Table([name for name in names if name], _rows(header, names, records, faults))


def _check_header(header: Header) -> None:
    record = header.record
    if record.fault:
        raise record.fault
    limits.check_columns(header.width, record.line)
    if header.rival:
        text = _(
            "The headings could be on line %(other)d or on line %(line)d. "
            "Remove what is above them, or put a blank line between."
        )
        raise Refusal("ambiguous_header", text, line=record.line, other=header.rival.line)
    if all(map(looks_numeric, record.filled)):
        text = _("Line %(line)d has numbers where the headings should be. Add a line of headings.")
        raise Refusal("no_header", text, line=record.line)


def _rows(
    header: Header, names: list[str], records: Iterable[Record], faults: FaultList
) -> Iterator[Row]:
    # An unnamed first column holds the row names of R or pandas, which no job needs.
    unnamed = [index for index, name in enumerate(names) if index and not name]
    below = (record for record in records if record.line > header.record.line)
    if not (first := next(below, None)):
        text = _("The table has headings on line %(line)d, but no rows. Add one for each job.")
        raise Refusal("no_rows", text, line=header.record.line)
    for record in _flag_annotations(header, first, below):
        if fault := record.fault or _row_fault(header, record, unnamed):
            faults.add(fault)
            continue
        values = dict(zip(names, record.cells, strict=False))
        values.pop("", None)
        yield Row(record.line, values)


def _flag_annotations(header: Header, first: Record, rest: Iterable[Record]) -> Iterator[Record]:
    """Put a fault on units in the first row and totals in the last, lest they run as jobs."""
    held = first
    for record in rest:
        if held is first and _holds_units(first, record):
            text = _("Line %(line)d looks like a row of units, not a job. Remove it.")
            first.fault = Refusal("not_a_job", text, line=first.line)
        yield held
        held = record
    if held is not first and _holds_totals(held, header):
        text = _("Line %(line)d looks like a row of totals, not a job. Remove it.")
        held.fault = Refusal("not_a_job", text, line=held.line)
    yield held


def _holds_units(record: Record, below: Record) -> bool:
    if record.fault or not all(map(_UNIT.fullmatch, record.filled)):
        return False
    return any(map(looks_numeric, below.filled))


def _holds_totals(record: Record, header: Header) -> bool:
    if record.fault or not 1 < len(record.filled) < len(header.record.filled):
        return False
    label, *sums = record.filled
    return bool(_TOTAL.fullmatch(label)) and all(map(looks_numeric, sums))


def _row_fault(header: Header, record: Record, unnamed: list[int]) -> Refusal | None:
    line, cells = record.line, record.cells
    if not header.fits(record):
        text = _(
            "Line %(line)d does not fit the headings (values: %(found)d, headings: %(expected)d). "
            "Give each value a heading, and put quotes around any that has a separator in it."
        )
        return Refusal("ragged_row", text, line=line, found=len(cells), expected=header.width)
    for index in unnamed:
        if cells[index]:
            text = _("Line %(line)d has a value in column %(column)d. Give that column a heading.")
            return Refusal("unnamed_column", text, line=line, column=index + 1)
    if cells == header.record.cells:
        text = _("Line %(line)d repeats the headings. Remove it.")
        return Refusal("repeated_header", text, line=line)
    return None
