"""Which language and time zone someone reads in."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.conf import settings
from django.conf.locale import LANG_INFO
from django.http import HttpRequest
from django.utils import timezone, translation
from django.utils.translation.trans_real import parse_accept_lang_header

from portal.translating import languages
from scheduler.submitters.models import Submitter

TIME_ZONE_COOKIE = "time_zone"


def activate(request: HttpRequest, user: object) -> None:
    """Go by the account, else by what the browser sends, else by the site's settings."""
    language, zone = (user.language, user.time_zone) if isinstance(user, Submitter) else ("", "")
    chosen = request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME, "")
    accepted = parse_accept_lang_header(request.headers.get("Accept-Language", ""))
    wanted = [language, chosen[:20], *(code for code, weight in accepted if weight)]
    translation.activate(_language(*wanted))
    timezone.activate(_zone(zone, unquote(request.COOKIES.get(TIME_ZONE_COOKIE, ""))))
    request.LANGUAGE_CODE = translation.get_language()


def deactivate(**kwargs: object) -> None:
    translation.deactivate()
    timezone.deactivate()


@contextmanager
def speaking_to(user: Submitter) -> Iterator[None]:
    """For words that someone reads outside a request of their own, as in mail."""
    languages.keep_fresh()
    with translation.override(_language(user.language)), timezone.override(_zone(user.time_zone)):
        yield


def _language(*wanted: str) -> str:
    """The first that is offered, or has a near relative: de for de-at, zh-hans for zh-cn."""
    offered = languages.offered()
    for code in filter(None, wanted):
        stem = code.partition("-")[0]
        relatives = [other for other in offered if other.startswith(f"{stem}-")]
        fallbacks = LANG_INFO.get(code, {}).get("fallback", [])
        for near in (code, *fallbacks, code.rpartition("-")[0], stem, *relatives):
            if near in offered:
                return near
    return settings.LANGUAGE_CODE


def _zone(*names: str) -> ZoneInfo:
    for name in filter(None, names):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name[:64])
    return timezone.get_default_timezone()
