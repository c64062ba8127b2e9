"""Numbers as people type them, turned into numbers as programs read them."""

import math
import re

from scheduler.errors import Refusal
from scheduler.phrases import gettext as _

# Stricter than float(), which also takes "1_000", "nan" and digits that C programs cannot read.
_PLAIN = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
_COMMA_BEFORE_DIGIT = re.compile(r",(?=[0-9])")


def plain_number(text: str) -> str:
    """Return ``text`` with a decimal point and an ASCII minus, and its digits as typed."""
    typed = text.strip().replace("\N{MINUS SIGN}", "-")
    plain = _COMMA_BEFORE_DIGIT.sub(".", typed)
    if _THOUSANDS_OR_DECIMAL.fullmatch(typed):
        raise Refusal(
            "ambiguous_number",
            _("“%(value)s” could mean %(decimal)s or %(whole)s. Write the one that you mean."),
            value=text,
            decimal=plain,
            whole=typed.replace(",", ""),
        )
    if not _PLAIN.fullmatch(plain) or not math.isfinite(float(plain)):
        raise Refusal(
            "bad_number",
            _(
                "“%(value)s” is not a number. "
                "Write it like 1234.5 or 1e-3, with no unit or thousands separator."
            ),
            value=text[:80],
        )
    return plain


def looks_numeric(text: str) -> bool:
    """Whether ``text`` is a number under either decimal mark."""
    return bool(_PLAIN.fullmatch(text.replace(",", ".")))
