"""Signing up from a BOINC client, which sends a digest and never the password."""

import re
from itertools import count

from django.contrib.auth.password_validation import CommonPasswordValidator
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils.text import slugify
from django.utils.translation import gettext as _

from scheduler.admission import invitations
from scheduler.errors import Conflict, Forbidden, Refusal
from scheduler.site.models import SiteSettings
from scheduler.submitters import accounts
from scheduler.submitters.models import Submitter, boinc_digest

MAX_EMAIL_LENGTH, MAX_NAME_LENGTH = 254, 150


def require_open() -> None:
    if not SiteSettings.load().open_to_volunteers:
        raise Forbidden("signup_closed", _("A new account needs an invitation. Ask an admin."))


def check_credentials(email: str, digest: str) -> None:
    """Their form alone."""
    try:
        validate_email(email if len(email) <= MAX_EMAIL_LENGTH else "")
    except ValidationError as error:
        raise Refusal("bad_email", error.messages[0]) from error
    if not re.fullmatch("[0-9a-f]{32}", digest):
        raise Refusal("invalid", _("passwd_hash must be 32 hex digits, as BOINC sends it."))


def address_taken() -> Conflict:
    text = _("An account has this email address. Give its password, or use another address.")
    return Conflict("email_taken", text)


def sign_up(email: str, digest: str, name: str) -> Submitter:
    require_open()
    check_credentials(email, digest)
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        text = _("Give a name of up to %(limit)d characters.")
        raise Refusal("bad_name", text, limit=MAX_NAME_LENGTH)
    _refuse_common(email, digest)
    account = Submitter(email=email, first_name=name)
    account.set_unusable_password()  # Until they first sign in to the portal.
    account.set_boinc_digest(digest)
    with transaction.atomic():
        SiteSettings.objects.select_for_update().get()  # Sign-ups take turns.
        if accounts.with_email(email).exists():
            raise address_taken()
        account.username = _free_username(name)
        invitations.sign_up(account, None)
    return account


def _refuse_common(email: str, digest: str) -> None:
    """A digest hides the password's length, but not that it is on a list."""
    validator = CommonPasswordValidator()
    if any(boinc_digest(common, email) == digest for common in ("", *validator.passwords)):
        raise Refusal("invalid", validator.get_error_message())


def _free_username(name: str) -> str:
    stem = slugify(name)[:30] or "volunteer"
    alike = Submitter.objects.filter(username__istartswith=stem)
    taken = {username.lower() for username in alike.values_list("username", flat=True)}
    wanted = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(username for username in wanted if username not in taken)
