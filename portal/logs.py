"""The server's log, as text or JSON. Every line of every process passes through `redact`."""

import json
import logging
import os
import re
import threading
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.conf import settings
from gunicorn import glogging

HIDDEN = "[hidden]"

# The first group of each stays, and the rest of the match goes.
_SECRETS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in [
        r"(by[a-z]_)[0-9a-f]{16,}",  # Tokens, hosts' credentials and invitations.
        r"(whsec_)[\w+/=]+",
        r"(\bBearer )[\w.~+/=-]+",
        r"(://[^\s/:@]*:)[^\s/]+(?=@)",  # The password in a URL.
        r"(/password/reset/)\w+-[^\s/]+",
        r"((?<=[\w/])\?)[\w%.-]+=[^\s'\"]*",  # Queries: signatures, and providers' codes.
        r"(\b(?:passwd_hash|auth_str|auth)=)[^\s&'\"]+",  # BOINC's, even after a stray quote.
        r"((?:password\d?|secret|token|signature|sessionid)['\"]?(?:=|: (?=['\"])))"
        r"(?:'[^']*'|\"[^\"]*\"|[^\s&;,]+)",
    ]
]
_SECRET_VARIABLE = re.compile(r"(SECRET|PASSWORD|TOKEN|_KEY)$")


@cache
def _configured_secrets() -> list[str]:
    values = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    values += [settings.SECRET_KEY, settings.EMAIL_HOST_PASSWORD]
    values += [settings.DATABASES["default"].get("PASSWORD", "")]
    return [value for value in values if len(value) >= 12]  # A shorter one may be a plain word.


def redact(text: str) -> str:
    for secret in _configured_secrets():
        text = text.replace(secret, HIDDEN)
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class JsonFormatter(logging.Formatter):
    """One object a line. Only named fields are written, since a record may carry a request."""

    def format(self, record: logging.LogRecord) -> str:
        request = getattr(record, "request", None)
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.processName,
            "pid": record.process,
            "message": record.getMessage(),
            "method": getattr(request, "method", None),
            "path": getattr(request, "path", None),
            "status": getattr(record, "status_code", None),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps(
            {name: redact(v) if isinstance(v, str) else v for name, v in fields.items() if v}
        )


class GunicornLog(glogging.Logger):  # type: ignore[misc]
    """Sends gunicorn's lines to the same log. It would write them by itself."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True


def take_over_stderr() -> None:
    """Log what Python would print: warnings, and the crash of a thread."""
    logging.captureWarnings(True)
    threading.excepthook = lambda crash: logging.getLogger(__name__).error(
        "A thread crashed", exc_info=crash.exc_value
    )
