"""What a table is once read, and how its headings become column names."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from scheduler.errors import Refusal
from scheduler.phrases import gettext as _

_IGNORED = re.compile(r"[\s_\-\u2010-\u2015\u200b\ufeff]+")


@dataclass(frozen=True)
class Row:
    """``line`` is the number that the submitter's editor or spreadsheet shows."""

    line: int
    values: dict[str, str]


@dataclass
class Table:
    columns: list[str]
    rows: Iterator[Row]


def column_key(heading: str) -> str:
    """The form under which headings and placeholders match."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", heading).casefold())


def column_names(headings: Sequence[str], wanted: Collection[str], line: int) -> list[str]:
    """Spell each heading as the wanted name that it matches. Empty headings stay empty."""
    headings = [heading.strip() for heading in headings]
    known = {*wanted, "name"}
    unclaimed = {column_key(name): name for name in sorted(known.difference(headings))}
    names = [h if h in known or not h else unclaimed.get(column_key(h), h) for h in headings]
    seen = set()
    for name in filter(None, names):
        if name in seen:
            text = _("Line %(line)d has the heading “%(column)s” twice. Rename or remove one.")
            raise Refusal("duplicate_column", text, line=line, column=name[:80])
        seen.add(name)
    return names


def empty_table() -> Refusal:
    text = _("The table is empty. Give it a line of headings, then one row for each job.")
    return Refusal("empty_table", text)
