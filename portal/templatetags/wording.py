"""Values as people read them."""

import json
import shlex
from datetime import datetime
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils import formats
from django.utils.html import format_html
from django.utils.translation import gettext as _

from batchyard.units import format_size
from scheduler.apps.params import as_text
from scheduler.reasons import in_words

register = template.Library()
register.filter("in_words", in_words)
register.filter("as_text", as_text)


@register.filter
def size(count: int) -> str:
    return format_size(count).replace(" ", "\N{NO-BREAK SPACE}")


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 60:
        rounded = formats.number_format(round(seconds, 2), 2 if seconds < 10 else 0)
        return _("%(seconds)s s") % {"seconds": rounded}
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return _("%(minutes)d min %(seconds)d s") % {"minutes": minutes, "seconds": rest}
    return _("%(hours)d h %(minutes)d min") % {"hours": minutes // 60, "minutes": minutes % 60}


@register.filter
def figure(value: float) -> str:
    """About three digits, with no trailing zeros."""
    places = next((n for n, least in enumerate((100, 10, 0.1)) if value >= least), 3)
    return formats.number_format(f"{round(value, places):.12g}", force_grouping=True)


@register.filter(expects_localtime=True)
def relative(moment: datetime) -> str:
    """“3 minutes ago”, with the date and time on hover."""
    exact = f"{formats.date_format(moment, 'DATETIME_FORMAT')} {moment.tzname()}"
    html = '<time datetime="{}" title="{}">{}</time>'
    return format_html(html, moment.isoformat(), exact, naturaltime(moment))


@register.filter
def command_line(words: list[str]) -> str:
    """Quoted, so that it shows where each argument ends."""
    return shlex.join(words)


@register.filter
def pretty(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
