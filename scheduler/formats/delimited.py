"""CSV and its kin: telling the separator, and splitting lines into cells."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from scheduler.errors import FaultList, Refusal
from scheduler.formats import limits
from scheduler.formats.columns import Table, empty_table
from scheduler.formats.grid import SAMPLE_ROWS, Header, Record, find_header, make_table
from scheduler.phrases import gettext as _

_SAMPLE_LINES = 5_000
_DECLARATION = re.compile(r'"?sep=([^\w"\n])"?[,;\t ]*\n', re.IGNORECASE)
_SPACED_BY_R = re.compile(r'"[^"]*" [^\s,;|]')
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_CODE_FENCE = re.compile(r"```\w*\n")
_NO_SEPARATOR = "\x1f"  # The csv module needs one, even for a table of one column.


def read_delimited(
    lines: Iterator[str], *, name: str, faults: FaultList, wanted: Collection[str]
) -> Table:
    head = _head(lines)
    if head and (declared := _DECLARATION.fullmatch(head[0])):
        head[0] = "\n"
        separators = [declared[1]]
    else:
        separators = _likely_separators(head, name)
    separator, header = _best_reading(head, separators, wanted)
    return make_table(header, _records(chain(head, lines), separator), wanted, faults)


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        head.append(line)
        size += len(line)
        if size > limits.ROW_CHARACTERS // 4:
            break
    return head


def _likely_separators(head: list[str], name: str) -> list[str]:
    text = "".join(head)
    if "\t" in text and name.lower().endswith((".tsv", ".tab")):
        return ["\t"]
    spaces = [" "] if any(map(_SPACED_BY_R.match, head)) else []
    return [_NO_SEPARATOR, *(separator for separator in ",;\t|" if separator in text), *spaces]


def _best_reading(
    head: list[str], separators: list[str], wanted: Collection[str]
) -> tuple[str, Header]:
    readings = []
    for separator in separators:
        if not (sample := list(islice(_records(head, separator), SAMPLE_ROWS))):
            raise empty_table()
        header = find_header(sample, wanted)
        readings.append((_score(header, sample), separator, header))
    readings.sort(key=lambda reading: reading[0], reverse=True)
    (score, separator, header), *others = readings
    if others and others[0][0] == score and header.width > 1:
        text = _(
            "Line %(line)d could be split at “%(one)s” or at “%(other)s”. "
            "Say which, with a first line such as “sep=%(one)s”."
        )
        line = header.record.line
        raise Refusal("ambiguous_separator", text, line=line, one=separator, other=others[0][1])
    return separator, header


def _score(header: Header, sample: list[Record]) -> tuple[int, ...]:
    """Signs that a separator is the right one, the strongest first."""
    rows = [record for record in sample if record.line > header.record.line]
    fitting = sum(not row.fault and header.fits(row) for row in rows)
    mostly_fits = 2 * fitting > len(rows)
    # A line with a comma in it, in a table of one column, is not a header under a title.
    splits = len(header.record.cells) > 1 and (mostly_fits or header.record is sample[0])
    readable = not header.record.fault
    return (header.matches, splits, mostly_fits, readable, -header.record.line, fitting)


class _Feed:
    """Hands lines to the csv module, and keeps the text of the record that they make up."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = lines
        self._held: list[str] = []
        self._size = 0
        self.line = 1

    def start_record(self) -> None:
        self.line += len(self._held)
        self._held, self._size = [], 0

    def text(self) -> str:
        return "".join(self._held)

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            self._held.append(line)
            self._size += len(line)
            if self._size > limits.ROW_CHARACTERS:
                raise limits.long_row(self.line)
            yield line


def _records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    feed = _Feed(lines)
    reader = csv.reader(feed, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        feed.start_record()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Record(feed.line, [], _unsplittable(error, feed.line))
        else:
            text = feed.text()
            if any(cells := _trimmed(cells, text)) and not _CODE_FENCE.fullmatch(text):
                yield Record(feed.line, cells, starts_quoted=text.startswith('"'))


def _trimmed(cells: list[str], text: str) -> list[str]:
    """Drop the space around values, unless it is inside their quotes."""
    trimmed = [cell.strip() for cell in cells]
    if trimmed == cells or '"' not in text:
        return trimmed
    quoted = {match.replace('""', '"') for match in _QUOTED.findall(text)}
    return [cell if cell in quoted else cell.strip() for cell in cells]


def _unsplittable(error: csv.Error, line: int) -> Refusal:
    if "field limit" in str(error):
        return limits.long_cell(line)
    text = _(
        "Line %(line)d has a quote that is never closed, or text after a closing quote. "
        "Put quotes around the whole value, and double each quote inside it."
    )
    return Refusal("bad_quotes", text, line=line)
