"""Reading a class's roster: a table with a row for each person."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, cast

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.db.models import Field, Model
from django.utils.translation import gettext as _

from batchyard.units import parse_size
from scheduler.admission import dates
from scheduler.admission.invitations import Terms
from scheduler.errors import FaultList, Refusal, located
from scheduler.formats.tables import Row, column_key, read_table
from scheduler.phrases import storable
from scheduler.submitters.models import Submitter

MAX_PEOPLE = 1000
HEADINGS = {
    "email": ["email", "email address", "mail", "e-mail-adresse"],
    "username": ["username", "user", "login", "login id", "account"],
    "name": ["name", "full name", "student", "student name"],
    "first_name": ["first name", "given name", "forename", "vorname"],
    "last_name": ["last name", "family name", "surname", "nachname"],
    "group": ["group", "groups", "group name"],
    "quota": ["quota", "disk quota"],
    "scripts": ["scripts", "script", "script right"],
    "end_date": ["end date", "end", "ends", "ends at", "until", "expires"],
}
"""Each column's spellings. Case, spaces, hyphens and underscores do not matter."""

_COLUMNS = {heading: column for column, headings in HEADINGS.items() for heading in headings}
_SWITCH = {
    **dict.fromkeys(["yes", "y", "true", "t", "1", "x", "ja", "wahr", "oui", "vrai"], True),
    **dict.fromkeys(["no", "n", "false", "f", "0", "nein", "falsch", "non", "faux"], False),
}


@dataclass(frozen=True)
class Person:
    line: int
    email: str
    username: str
    first_name: str
    last_name: str
    terms: Terms

    @property
    def name(self) -> str:
        return f"{self.first_name} {self.last_name}".strip()


@dataclass(frozen=True)
class Roster:
    people: list[Person]
    ignored: list[str]
    """The headings that mean nothing here."""


def read(
    file: BinaryIO, defaults: Terms, faults: FaultList, *, name: str, encoding: str = ""
) -> Roster:
    """An empty cell takes its value from ``defaults``. A faulty row goes to ``faults``."""
    try:
        table = read_table(file, name=name, faults=faults, wanted=_COLUMNS, encoding=encoding)
        _check_columns(table.columns)
        people = list(_people(table.rows, defaults, faults))
    except Refusal as refusal:
        if refusal.code in ("empty_table", "no_rows"):  # Their sentences speak of jobs.
            text = _("The roster needs a line of headings, then a line for each person.")
            raise Refusal(refusal.code, text) from refusal
        raise
    return Roster(people, [heading for heading in table.columns if heading not in _COLUMNS])


def on_line(line: int, refusal: Refusal) -> Refusal:
    return located(refusal, _("Line %(line)d") % {"line": line})


def _check_columns(headings: list[str]) -> None:
    seen: dict[str, str] = {}
    for heading in filter(_COLUMNS.__contains__, headings):
        if (other := seen.setdefault(_COLUMNS[heading], heading)) != heading:
            text = _("The columns “%(one)s” and “%(other)s” mean the same. Remove one.")
            raise Refusal("duplicate_column", text, one=other, other=heading)
    if not seen.keys() & {"email", "username"}:
        text = _("The roster needs a column headed “email” or “username”.")
        raise Refusal("no_header", text)


def _people(rows: Iterator[Row], defaults: Terms, faults: FaultList) -> Iterator[Person]:
    for count, row in enumerate(rows):
        if count == MAX_PEOPLE:
            text = _("A roster can have at most %(limit)d people. Split it.")
            raise Refusal("too_many_rows", text, limit=MAX_PEOPLE)
        values, sound = {}, True
        for heading, cell in row.values.items():
            if (column := _COLUMNS.get(heading)) and (cell := " ".join(cell.split())):
                try:
                    values[column] = _READERS[column](cell)
                except Refusal as refusal:
                    faults.add(on_line(row.line, refusal))
                    sound = False
        if sound:
            yield _person(row.line, values, defaults)


def _person(line: int, values: dict[str, Any], defaults: Terms) -> Person:
    first, last = values.get("first_name", ""), values.get("last_name", "")
    if "," in (name := values.get("name", "")):
        family, _comma, given = name.partition(",")
    else:
        given, _space, family = name.rpartition(" ")
    if not last:  # Beside a column of first names, “name” is the family's.
        first, last = (first, name) if first else (given.strip(), family.strip())
    terms = replace(
        defaults,
        group=values.get("group", defaults.group),
        quota_bytes=values.get("quota", defaults.quota_bytes),
        scripts=values.get("scripts", defaults.scripts),
        ends_at=values.get("end_date", defaults.ends_at),
    )
    return Person(line, values.get("email", ""), values.get("username", ""), first, last, terms)


def _like(model: type[Model], name: str) -> Callable[[str], str]:
    field = cast(Field, model._meta.get_field(name))

    def checked(cell: str) -> str:
        try:
            return field.clean(storable(cell), None)
        except ValidationError as error:
            raise located(
                Refusal("invalid", "%(text)s", text=error.messages[0]), cell[:80]
            ) from error

    return checked


def _quota(cell: str) -> int:
    """A bare 10 could be bytes or GB, and 1,500MB has two readings."""
    with suppress(ValueError):
        if cell[-1].isalpha() and (size := parse_size(cell)) < 2**63:
            return size
    text = _("Write a size with its unit, like 500MB or 10GB.")
    raise located(Refusal("invalid", text), cell[:80])


def _switch(cell: str) -> bool:
    if column_key(cell) not in _SWITCH:
        raise Refusal("invalid", _("Write “yes” or “no” in place of “%(value)s”."), value=cell[:80])
    return _SWITCH[column_key(cell)]


_READERS: dict[str, Callable[[str], Any]] = {
    "email": lambda cell: _like(Submitter, "email")(cell.removeprefix("mailto:")).lower(),
    "username": _like(Submitter, "username"),
    "name": _like(Submitter, "last_name"),
    "first_name": _like(Submitter, "first_name"),
    "last_name": _like(Submitter, "last_name"),
    "group": _like(Group, "name"),
    "quota": _quota,
    "scripts": _switch,
    "end_date": lambda cell: dates.end_of(dates.read(cell)),
}
