"""Values as people read them."""

import json
import shlex
from datetime import datetime
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils import formats
from django.utils.html import format_html
from django.utils.translation import pgettext

from scheduler import phrases
from scheduler.apps.params import as_text
from scheduler.reasons import in_words

register = template.Library()
register.filter("in_words", in_words)
register.filter("as_text", as_text)


@register.filter
def size(count: int) -> str:
    return phrases.size(count).replace(" ", "\N{NO-BREAK SPACE}")


@register.filter
def duration(seconds: float | None) -> str:
    return "" if seconds is None else phrases.duration(seconds)


@register.filter
def figure(value: float) -> str:
    """About three digits, with no trailing zeros."""
    places = next((n for n, least in enumerate((100, 10, 0.1)) if value >= least), 3)
    return str(phrases.number(round(value, places)))


@register.filter
def percent(value: float) -> str:
    """``value`` is out of 100."""
    text = pgettext("percentage", "%(number)s%%")
    return phrases.isolated(text % {"number": phrases.number(value)})


@register.filter
def fraction(value: float) -> str:
    """``value`` is out of 1."""
    return percent(round(100 * value))


@register.filter
def items_a_second(rate: float | None) -> str:
    text = pgettext("items a second", "%(number)s items/s")
    return "—" if rate is None else phrases.isolated(text % {"number": figure(rate)})


@register.filter
def bytes_a_second(rate: int) -> str:
    return pgettext("bytes a second", "%(size)s/s") % {"size": size(rate)}


def time_tag(moment: datetime, words: str) -> str:
    """``words`` for a local time, with the date and time on hover."""
    exact = f"{formats.date_format(moment, 'DATETIME_FORMAT')} {moment.tzname()}"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, words)


@register.filter(expects_localtime=True)
def relative(moment: datetime) -> str:
    """“3 minutes ago”."""
    return time_tag(moment, naturaltime(moment))


@register.filter
def command_line(words: list[str]) -> str:
    """Quoted, so that it shows where each argument ends."""
    return shlex.join(words)


@register.filter
def pretty(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
