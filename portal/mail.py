"""Sending notices by email, where the site has a mail server and the account an address."""

import logging
import smtplib
from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.utils.translation import get_language

from portal import notices
from portal.translating import markup, reader
from scheduler.submitters.models import Notice

logger = logging.getLogger(__name__)

STALE = timedelta(days=2)
"""Older notices are not mailed, so setting up mail, or mending it, brings no flood."""


def send_due(now: datetime, renew: Callable[[], None] = lambda: None) -> None:
    """Mail what has not been mailed. If the mail server is down, it is all left for later."""
    unmailed = Notice.objects.filter(mailed=False)
    due = unmailed.filter(created_at__gt=now - STALE, submitter__is_active=True)
    due = due.exclude(submitter__email="") if settings.SENDS_MAIL else due.none()
    unmailed.filter(created_at__lte=now).exclude(pk__in=due).update(mailed=True)
    if not (waiting := list(due.select_related("submitter").order_by("pk")[:500])):
        return
    with get_connection() as connection:
        for notice in waiting:
            try:
                connection.send_messages([_message(notice)])
            except (smtplib.SMTPRecipientsRefused, smtplib.SMTPDataError, ValueError) as error:
                # One bad address must not hold up everyone else's mail.
                logger.warning("Notice %s could not be mailed: %s", notice.pk, error)
                if _is_temporary(error):
                    continue
            unmailed.filter(pk=notice.pk).update(mailed=True)
            renew()


def _is_temporary(error: Exception) -> bool:
    """SMTP's 4xx means "try again later", as in greylisting."""
    codes = [code for code, _text in getattr(error, "recipients", {}).values()]
    return any(400 <= code < 500 for code in [*codes, getattr(error, "smtp_code", 0)])


def _message(notice: Notice) -> EmailMessage:
    link = f"\n\n{settings.SITE_URL}{notices.path(notice)}" if settings.SITE_URL else ""
    with reader.speaking_to(notice.submitter):
        subject, body, language = notices.subject(notice), notices.body(notice), get_language()
    to, headers = [notice.submitter.email], {"Content-Language": language}
    return finished(
        EmailMessage(f"[Batchyard] {subject}", f"{body}{link}\n", to=to, headers=headers)
    )


def finished(message: EmailMessage) -> EmailMessage:
    """Ready to send. A translator's line break in the subject would have it refused."""
    message.subject = " ".join(markup.as_text(str(message.subject)).split())
    message.body = markup.as_text(str(message.body))
    message.extra_headers["Auto-Submitted"] = "auto-generated"
    return message
