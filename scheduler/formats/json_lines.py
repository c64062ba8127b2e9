"""JSON Lines: one object to a line, whose keys are the columns."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any

from scheduler.errors import FaultList, Faults, Refusal, TooLarge
from scheduler.formats import limits
from scheduler.formats.columns import Row, Table, column_names, empty_table
from scheduler.phrases import gettext as _

# JSON can spell these, but neither a command line nor the database can hold them.
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


class _Number(str):
    """A number as typed: through a float, 0.10 and long identifiers would change."""


class _Object(list[tuple[str, Any]]):
    """An object's pairs: through a dict, a repeated key would vanish."""


_DECODER = json.JSONDecoder(
    parse_int=_Number, parse_float=_Number, parse_constant=_Number, object_pairs_hook=_Object
)


def read_json_lines(
    lines: Callable[[], Iterable[str]], *, faults: FaultList, wanted: Collection[str]
) -> Table:
    """Read twice, because R's jsonlite and others leave out the keys of missing values."""
    columns = _all_columns(_parsed(lines(), wanted), faults)
    needed = [column for column in columns if column in wanted]
    return Table(columns, _rows(_parsed(lines(), wanted), columns, needed, faults))


def _all_columns(rows: Iterable[Row | Refusal], faults: FaultList) -> list[str]:
    columns: dict[str, None] = {}
    refusals = []
    for row in rows:
        if isinstance(row, Row):
            columns.update(dict.fromkeys(row.values))
            limits.check_columns(len(columns), row.line)
            continue
        refusals.append(row)
        if len(refusals) == Faults.LIMIT:
            break
    if columns:
        return list(columns)
    for refusal in refusals[:-1]:
        faults.add(refusal)
    raise refusals[-1] if refusals else empty_table()


def _rows(
    rows: Iterable[Row | Refusal], columns: list[str], needed: list[str], faults: FaultList
) -> Iterator[Row]:
    blank = dict.fromkeys(columns, "")
    for row in rows:
        if isinstance(row, Refusal):
            faults.add(row)
        elif missing := [column for column in needed if column not in row.values]:
            # Likelier a misspelt key than a value that is meant to be empty.
            text = _("Line %(line)d has no “%(column)s”. Add it, with null if it has no value.")
            faults.add(Refusal("ragged_row", text, line=row.line, column=missing[0]))
        else:
            yield Row(row.line, blank | row.values)


def _parsed(lines: Iterable[str], wanted: Collection[str]) -> Iterator[Row | Refusal]:
    keys: tuple[str, ...] = ()
    names: list[str] = []
    for line, text in enumerate(lines, start=1):
        # Files joined with cat have a byte-order mark wherever one of them began.
        if not (text := text.lstrip("\ufeff").strip()):
            continue
        if line == 1 and text.startswith("["):
            message = _(
                "The table is one JSON array. Write it as JSON Lines, one object on each line, "
                "as “jq -c .[]” does."
            )
            raise Refusal("bad_json", message, line=line)
        try:
            pairs = _pairs(text, line)
            if (found := tuple(key for key, _value in pairs)) != keys:
                keys, names = found, column_names([_cell(k, line) for k in found], wanted, line)
            cells = zip(names, pairs, strict=True)
            yield Row(line, {name: _cell(value, line) for name, (_key, value) in cells if name})
        except Refusal as refusal:
            yield refusal


def _pairs(text: str, line: int) -> _Object:
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise _too_deep(line) from None
    except json.JSONDecodeError as error:
        message = _(
            "Line %(line)d is not valid JSON at character %(position)d. "
            "Write one whole object on each line, with no comma after it."
        )
        raise Refusal("bad_json", message, line=line, position=error.colno) from None
    if not isinstance(value, _Object):
        message = _('Line %(line)d is not a JSON object. Write one like {"alpha": 1} on each line.')
        raise Refusal("bad_json", message, line=line)
    return value


def _cell(value: Any, line: int) -> str:
    if value is None:
        return ""
    text = str(value) if isinstance(value, str) else _compact(value, line, depth=1)
    if len(text) > limits.CELL_CHARACTERS:
        raise limits.long_cell(line)
    if _NOT_TEXT.search(text):
        message = _("Line %(line)d has a \\u escape that is not a text character. Remove it.")
        raise Refusal("bad_json", message, line=line)
    return text


def _compact(value: Any, line: int, depth: int) -> str:
    if not isinstance(value, list):
        return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
    if depth > limits.JSON_DEPTH:
        raise _too_deep(line)
    inner = partial(_compact, line=line, depth=depth + 1)
    if isinstance(value, _Object):
        return "{" + ",".join(f"{inner(key)}:{inner(item)}" for key, item in value) + "}"
    return "[" + ",".join(map(inner, value)) + "]"


def _too_deep(line: int) -> TooLarge:
    text = _("Line %(line)d nests more than %(limit)d levels deep. Send that value as a file.")
    return TooLarge("nested_too_deep", text, line=line, limit=limits.JSON_DEPTH)
