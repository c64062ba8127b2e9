"""Dates as spreadsheets and people write them."""

import re
from contextlib import suppress
from datetime import date, datetime, time

from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.errors import Refusal

_TIME = re.compile(r"[T ,]+\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AP]M)? ?(Z|UTC|[+-]\d\d:?\d\d)?$", re.I)
_FILLER = re.compile(
    r"(?<=\d)(st|nd|rd|th)\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=sep)t\b", re.I
)
_NAMED = [
    order.format(month=month, year=year)
    for order in ("%d {month} {year}", "{month} %d {year}")
    for month in ("%b", "%B")
    for year in ("%Y", "%y")
]


def read(text: str) -> date:
    """The one date that ``text`` can mean."""
    bare = _FILLER.sub("", _TIME.sub("", text))
    layouts = ["%Y %m %d", "%Y %b %d", "%d %m %Y", "%d %m %y", *_NAMED]
    if "." not in bare:  # Whoever writes dots puts the day first.
        layouts += ["%m %d %Y", "%m %d %y"]
    if "-" in bare:
        layouts += ["%y %m %d"]
    if re.fullmatch(r"\d{8}", bare):
        layouts = ["%Y%m%d"]
    words, readings = " ".join(re.findall(r"\d+|[^\W\d_]+", bare)), set()
    for layout in layouts:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, layout).date())  # noqa: DTZ007
    if len(readings) > 1:
        problem = _("“%(value)s” could be %(one)s or %(other)s. Write the one that you mean.")
        one, other, *_more = sorted(day.isoformat() for day in readings)
        raise Refusal("ambiguous_date", problem, value=text, one=one, other=other)
    if not readings:
        problem = _("“%(value)s” is not a date. Write it like 2031-06-30.")
        raise Refusal("invalid", problem, value=text[:80])
    return readings.pop()


def end_of(day: date) -> datetime:
    """An end date includes its day. One that is over, or centuries away, is a slip."""
    today = timezone.localdate()
    if not (today <= day and day.year <= today.year + 100):
        text = _("%(date)s is past, or too far away. Choose another date.")
        raise Refusal("invalid", text, date=day.isoformat())
    return timezone.make_aware(datetime.combine(day, time(23, 59, 59)))
