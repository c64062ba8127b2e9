"""Mail that carries a secret link. It is sent at once, because the link is stored nowhere."""

import logging
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from portal.mail import finished
from portal.translating import reader
from scheduler.admission.models import Invitation
from scheduler.submitters.models import Submitter

logger = logging.getLogger(__name__)

MAX_SECONDS = 20
"""The page that offers the unsent links has to come before a proxy gives up on it."""


def can_send_links() -> bool:
    """Without the site's address, a link could only be made from a header that anyone can set."""
    return bool(settings.SENDS_MAIL and settings.SITE_URL)


def in_language_of(account: Submitter | None) -> AbstractContextManager[None]:
    """The account's language if it has one, and otherwise the request's."""
    return reader.speaking_to(account) if account and account.language else nullcontext()


def invitation_message(invitation: Invitation, link: str) -> EmailMessage:
    body = render_to_string("admission/invitation.txt", {"invitation": invitation, "link": link})
    return EmailMessage(f"[Batchyard] {_('You are invited')}", body, to=[invitation.email])


def send(messages: Iterable[EmailMessage]) -> set[str]:
    """Send what can be sent, and return the addresses that the mail server took."""
    taken: set[str] = set()
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with get_connection() as connection:
            for message in messages:
                with suppress(SMTPRecipientsRefused, SMTPDataError, ValueError):
                    connection.send_messages([finished(message)])
                    taken.update(message.to)
                if time.monotonic() >= deadline:
                    break
    except OSError as error:
        logger.warning("Mail could not be sent: %s", error)
    return taken
