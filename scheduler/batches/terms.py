"""What someone typed to find jobs: words, and NAME=VALUE pairs. A job must meet them all."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from django.utils.translation import gettext as _

from scheduler.apps.params import Params, Value, as_text
from scheduler.errors import Refusal
from scheduler.formats.numbers import looks_numeric
from scheduler.phrases import storable

MAX_TERMS = 10
_TERM = re.compile(r'("[^"]*"|[^\s=]+)(=)?(?(2)("[^"]*"|\S*))')
_DIGITS = re.compile(r"([0-9]+)")


def comparable(value: Value) -> Decimal | str:
    """A number as a number, so that 0.1 is 1e-1 and 9 comes before 10. Text ignores case."""
    text = as_text(value)
    try:
        return Decimal(text.replace(",", ".")) if looks_numeric(text) else text.casefold()
    except InvalidOperation:  # An exponent beyond all reason.
        return text.casefold()


def rank(value: Value) -> tuple[bool, object]:
    """A key that sorts numbers first, and then text with ``run-9`` before ``run-10``."""
    key = comparable(value)
    if isinstance(key, Decimal):
        return False, key
    return True, _DIGITS.sub(lambda digits: digits[0].zfill(20), key)


def flattened(stored: bytes) -> str:
    """JSON in the form in which `Terms.clues` are looked for."""
    return stored.translate(None, b".,").decode().casefold()


def _clues(wanted: Decimal | str) -> list[str]:
    """However the value is written, its flattened JSON holds one of these."""
    if isinstance(wanted, str):
        return [flattened(json.dumps(wanted, ensure_ascii=False)[1:-1].encode())]
    digits = "".join(map(str, wanted.as_tuple().digits)).strip("0")
    return [digits.ljust(min(wanted.adjusted() + 1, 30), "0"), f"{digits}e", "0e"]


def unknown_parameter(name: str, known: Collection[str], field: str) -> Refusal:
    if not known:
        text = _("The jobs have no parameters, so none is called “%(name)s”.")
        return Refusal("unknown_parameter", text, field=field, name=name)
    text = _("No parameter is called “%(name)s”. Use one of these: %(known)s.")
    listed = ", ".join(list(known)[:20])
    return Refusal("unknown_parameter", text, field=field, name=name, known=listed)


@dataclass(frozen=True)
class Terms:
    words: list[str]
    pairs: list[tuple[str, Decimal | str]]

    @classmethod
    def read(cls, text: str) -> "Terms":
        """Double quotes keep spaces, or an equals sign, within a word, a name or a value."""
        found = _TERM.findall(storable(text)) or [(text.strip(), "", "")] * bool(text.strip())
        if len(found) > MAX_TERMS:
            problem = _("A search can have %(most)d terms at most. Leave some out.")
            raise Refusal("invalid", problem, field="search", most=MAX_TERMS)
        return cls(
            [word.strip('"').casefold() for word, equals, _value in found if not equals],
            [(k.strip('"'), comparable(value.strip('"'))) for k, equals, value in found if equals],
        )

    def __bool__(self) -> bool:
        return bool(self.words or self.pairs)

    def allows(self, name: str, value: Value) -> bool:
        return all(comparable(value) == wanted for key, wanted in self.pairs if key == name)

    def match(self, name: str, own: Params, shared: Params) -> bool:
        """Words are looked for in the name and in the values that differ from job to job."""
        for key, wanted in self.pairs:
            if comparable(own.get(key, shared.get(key, ""))) != wanted:
                return False
        if not self.words:
            return True
        text = "\n".join([name, *map(as_text, own.values())]).casefold()
        return all(word in text for word in self.words)

    def clues(self, *, words: bool, skip: Collection[str]) -> list[list[str]]:
        """Stored entries that lack every clue of any one list cannot match, so go unread."""
        wanted = [value for key, value in self.pairs if key not in skip]
        if words:
            # JSON writes 1e-05 in its own way, and an array's numbers are looked at unpadded.
            wanted += [comparable(w) if "e" in w else w.lstrip("0") for w in self.words]
        return [_clues(value) for value in wanted]
