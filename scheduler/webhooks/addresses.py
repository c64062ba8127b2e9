"""Where a webhook may go. What is checked here is what is connected to: nothing parses it again."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from django.utils.http import is_same_domain
from django.utils.translation import gettext as _

from scheduler.errors import Forbidden, Refusal
from scheduler.site.models import SiteSettings

_URL = re.compile(r"[!-\[\]-~]{1,2000}")  # Printable ASCII, less the space and the backslash.
_AUTHORITY = re.compile(r"(([\w-]{1,63}\.)*[\w-]{1,63}|\[[\da-f:]+\])(:[1-9]\d*)?", re.IGNORECASE)


class Address(NamedTuple):
    secure: bool
    host: str
    port: int
    authority: str
    target: str


def allowed_hosts() -> list[str]:
    return SiteSettings.load().webhook_hosts.lower().split()


def checked(url: str, hosts: list[str]) -> Address:
    """The address in a URL, if ``hosts`` has its host, alone or with its port."""
    address = _parsed(url)
    host = f"[{address.host}]" if ":" in address.host else address.host
    names = (address.host, host, f"{host}:{address.port}")
    if not any(is_same_domain(name, allowed) for name in names for allowed in hosts):
        text = _("Webhooks may not call “%(host)s”. Ask an admin to allow it.")
        raise Forbidden("host_not_allowed", text, field="url", host=address.authority)
    return address


def _parsed(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise _malformed() from None
    is_plain = _URL.fullmatch(url) and _AUTHORITY.fullmatch(parts.netloc)
    if not is_plain or not parts.hostname or parts.scheme not in ("http", "https"):
        raise _malformed()
    secure = parts.scheme == "https"
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Address(secure, parts.hostname, port or (443 if secure else 80), parts.netloc, target)


def _malformed() -> Refusal:
    text = _(
        "Write the address like https://example.org/hook, "
        "in ASCII and with no spaces, user name or password."
    )
    return Refusal("invalid", text, field="url")
