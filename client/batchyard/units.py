"""Sizes and durations as people type them."""

import re
from decimal import Decimal

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgtp])(i?))?b?", re.IGNORECASE)
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]*)\s*")
_SECONDS = {
    word: seconds
    for seconds, words in [
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    ]
    for word in words.split()
}
_FRACTIONS = {
    word: seconds
    for seconds, words in [
        (1e-3, "ms msec millisecond milliseconds"),
        (1e-6, "us \N{MICRO SIGN}s \N{GREEK SMALL LETTER MU}s usec microsecond microseconds"),
        (1e-9, "ns nanosecond nanoseconds"),
    ]
    for word in words.split()
}


def parse_size(text: str) -> int:
    """Bytes in ``2GB`` (powers of 1,000), ``2GiB`` (of 1,024) or a bare number."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a size. Write it like 500MB or 2GB.")
    number, prefix, binary = match.groups()
    power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(number) * (1024 if binary else 1000) ** power)


def format_size(size: int) -> str:
    """A size to three digits, in the units that `parse_size` reads."""
    value = float(size)
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if value < 999.5:
            return f"{value:.3g} {unit}"
        value /= 1000
    return f"{value:,.0f} PB"


def parse_duration(text: str) -> int:
    """Seconds in ``90s``, ``10m``, ``1h30m``, ``2 days``, ``1:30:00`` or a bare number."""
    typed = text.strip().lower()
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", typed):
        hours, minutes, seconds = map(int, clock.groups())
        return hours * 3600 + minutes * 60 + seconds
    if re.fullmatch(r"\d+(\.\d+)?", typed):
        typed += "s"
    spans = _SPAN.findall(typed)
    if not spans or _SPAN.sub("", typed) or any(unit not in _SECONDS for _, unit in spans):
        raise ValueError(f"{text!r} is not a duration. Write it like 90s, 10m or 1h30m.")
    return round(sum(float(number) * _SECONDS[unit] for number, unit in spans))


def parse_seconds(text: str) -> float:
    """A short time, such as ``200us``, ``5ms``, ``0.5s`` or a bare number of seconds."""
    units = _SECONDS | _FRACTIONS | {"": 1}
    match = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?)\s*(\w*)", text.strip().lower())
    if not match or match[2] not in units:
        raise ValueError(f"{text!r} is not a time. Write it like 200us, 5ms or 2s.")
    return float(match[1]) * units[match[2]]


def decimal_as_typed(text: str) -> float | str:
    """A decimal from JSON or TOML: a number if that prints as it was typed, else text (0.10)."""
    number = float(text)
    # PostgreSQL's JSON gives 1e+16 back as a whole number, and -0.0 without its sign.
    survives_storing = abs(number) < 1e16 and text != "-0.0"
    return number if survives_storing and repr(number) == text else text
