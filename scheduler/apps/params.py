"""Typed parameters: one check for the form, tables, the API and hooks."""

import contextlib
import re
from decimal import Decimal, InvalidOperation
from enum import StrEnum

from django.utils.translation import get_language
from msgspec import Struct

from scheduler.errors import Refusal, suggestion
from scheduler.formats.numbers import plain_number
from scheduler.phrases import gettext as _
from scheduler.phrases import joined

Value = str | bool | int | float
Params = dict[str, Value]

_BOOLEANS = dict.fromkeys(["true", "yes", "on", "1", "t", "y"], True) | dict.fromkeys(
    ["false", "no", "off", "0", "f", "n"], False
)


def as_text(value: Value) -> str:
    """A value as a command line shows it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def in_language(texts: dict[str, str]) -> str:
    """The reader's language of a table by language, else English, else any."""
    language = get_language() or "en"
    for code in (language, language.split("-")[0], "en", *texts):
        if code in texts:
            return texts[code]
    return ""


class ParamType(StrEnum):
    INTEGER = "integer"
    NUMBER = "number"
    TEXT = "text"
    CHOICE = "choice"
    BOOLEAN = "boolean"
    FILE = "file"


class Param(Struct):
    name: str
    type: ParamType
    labels: dict[str, str] = {}
    helps: dict[str, str] = {}
    required: bool = True
    default: Value | None = None
    choices: list[str] = []
    choice_labels: dict[str, dict[str, str]] = {}
    min: float | None = None
    max: float | None = None

    @property
    def label(self) -> str:
        return in_language(self.labels) or self.name

    @property
    def help(self) -> str:
        return in_language(self.helps)

    def label_of(self, choice: str) -> str:
        return in_language(self.choice_labels.get(choice, {})) or choice

    def clean(self, value: Value) -> Value:
        """Check a value and return it for storing. A plain number keeps its spelling."""
        text = as_text(value).strip()
        match self.type:
            case ParamType.INTEGER | ParamType.NUMBER:
                number = self._number(text)
                return value if number == as_text(value) else number
            case ParamType.BOOLEAN if text.lower() in _BOOLEANS:
                return _BOOLEANS[text.lower()]
            case ParamType.BOOLEAN:
                raise self._refuse(_("“%(value)s” is neither true nor false."), text)
            case ParamType.CHOICE:
                return self._choice(text)
            case ParamType.FILE:
                return text
        return as_text(value)

    def typed(self, value: Value) -> Value | None:
        """A cleaned value as the Python type that a hook expects, or None if it was left out."""
        if value == "" and self.type != ParamType.TEXT:
            return None
        convert = {ParamType.INTEGER: int, ParamType.NUMBER: float}.get(self.type)
        return convert(value) if convert else value

    def _number(self, text: str) -> str:
        try:
            number = plain_number(text)
        except Refusal as refusal:
            raise self._problem(refusal.phrase) from refusal
        if self.type == ParamType.INTEGER and not re.fullmatch(r"[+-]?\d{1,100}", number):
            number = self._whole(number, text)
        if self.min is not None and float(number) < self.min:
            raise self._refuse(_("%(value)s is below the minimum, %(limit)s."), text, self.min)
        if self.max is not None and float(number) > self.max:
            raise self._refuse(_("%(value)s is above the maximum, %(limit)s."), text, self.max)
        return number

    def _whole(self, number: str, typed: str) -> str:
        """R writes 100000 as 1e+05, and pandas 5 as 5.0."""
        if re.fullmatch(r"[+-]?[1-9]\d{0,2}\.000", number):
            text = _("The point in “%(value)s” could mark thousands or decimals. Leave it out.")
            raise self._refuse(text, typed)
        with contextlib.suppress(InvalidOperation):
            exact = Decimal(number)
            if exact == exact.to_integral_value() and exact.adjusted() < 100:
                return str(int(exact))
        raise self._refuse(_("“%(value)s” is not a whole number."), typed)

    def _choice(self, text: str) -> str:
        if text in self.choices:
            return text
        alike = [choice for choice in self.choices if choice.casefold() == text.casefold()]
        if len(alike) == 1:
            return alike[0]
        problem = _("“%(value)s” is not one of the choices.") % {"value": text[:300]}
        raise self._problem(joined(" ", [problem, suggestion(text, self.choices)]))

    def _refuse(self, text: str, value: str, limit: float = 0) -> Refusal:
        # The limit is written as it has to be typed, whatever the language.
        return self._problem(text % {"value": value[:300], "limit": f"{limit:.15g}"})

    def _problem(self, problem: str) -> Refusal:
        return Refusal(
            "bad_param",
            _("Parameter “%(param)s”: %(problem)s"),
            field=f"params.{self.name}",
            param=self.name,
            problem=problem,
        )
