"""Values as text for a terminal. Names and logs come from users, and must not steer it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice

# C0 and C1 controls, line separators, overrides of the writing direction, and lone surrogates.
_CONTROLS = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_IN_LINE = re.compile(f"[\x00-\x1f{_CONTROLS}]")
_IN_TEXT = re.compile(f"[\x00-\x08\x0b-\x1f{_CONTROLS}]")

ROWS_AT_ONCE = 2000


def _escaped(match: re.Match[str]) -> str:
    return match.group().encode("unicode_escape").decode()


def clean(value: object) -> str:
    """``value`` on one line, with control characters spelt out."""
    return "" if value is None else _IN_LINE.sub(_escaped, str(value))


def clean_lines(text: str) -> str:
    """Like `clean`, but line ends and tabs stay."""
    return _IN_TEXT.sub(_escaped, text.replace("\r\n", "\n"))


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(iso: str | None) -> str:
    return f"{datetime.fromisoformat(iso).astimezone():%Y-%m-%d %H:%M}" if iso else ""


def span(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> Iterator[str]:
    """A long table comes in blocks, so that a million jobs start to show at once."""
    from tabulate import tabulate  # slow to import, and `submit` prints no table

    cells = ([clean(cell) for cell in row] for row in rows)
    block = list(islice(cells, ROWS_AT_ONCE))
    if not block:
        yield empty
    while block:
        # A job called 007 is not the number 7.
        yield tabulate(block, headings, tablefmt="plain", disable_numparse=True)
        block = list(islice(cells, ROWS_AT_ONCE))
