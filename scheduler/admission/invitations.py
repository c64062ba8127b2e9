"""Letting people in: by an invitation, on a class's terms, or as volunteers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib.auth.models import Group
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.admission.models import AccessRequest, Invitation
from scheduler.audit import log
from scheduler.errors import Conflict, Forbidden
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Fate, Submitter


@dataclass(frozen=True)
class Terms:
    """What a class is given. ``group`` is a name, and the group is made if it is new."""

    group: str = ""
    quota_bytes: int | None = None
    scripts: bool = False
    ends_at: datetime | None = None
    fate: str = Fate.KEEP
    heir: Submitter | None = None

    def as_invitation(self) -> dict[str, Any]:
        group = Group.objects.filter(name__iexact=self.group).first()
        if self.group and not group:
            group = Group.objects.create(name=self.group)
        return vars(self) | {"group": group}


@transaction.atomic
def issue(
    terms: Terms, expires_at: datetime, *, actor: Submitter, **fields: Any
) -> tuple[Invitation, str]:
    """Make an invitation, and return it with its secret, which cannot be read again."""
    invitation, secret = Invitation.issue(
        expires_at=expires_at, created_by=actor, **terms.as_invitation(), **fields
    )
    log.added(invitation, actor=actor)
    return invitation, secret


def signup_is_open(invitation: Invitation | None) -> bool:
    return invitation is not None or SiteSettings.load().takes_signups


@transaction.atomic
def sign_up(account: Submitter, invitation: Invitation | None) -> None:
    """Save a new account. It is a volunteer's, unless it comes with an invitation."""
    if not signup_is_open(invitation):
        raise Forbidden("permission_denied", _("A new account needs an invitation. Ask an admin."))
    account.approved, account.share = False, SiteSettings.load().default_share
    if invitation and not account.get_full_name():
        account.first_name, account.last_name = invitation.first_name, invitation.last_name
    account.save()
    log.added(account, actor=account)
    if invitation:
        accept(invitation, account)
        account.refresh_from_db()  # The caller may save it again.


@transaction.atomic
def accept(invitation: Invitation, account: Submitter) -> None:
    """Accepting twice is the same as once."""
    invitation = Invitation.objects.select_for_update().get(pk=invitation.pk)
    if invitation.members.contains(account):
        return
    if not invitation.is_open(timezone.now()):
        raise closed()
    invitation.members.add(account)
    admit(account, invitation, actor=invitation.created_by)


def closed() -> Conflict:
    text = _("This invitation has expired, is used up or was revoked. Ask for a new one.")
    return Conflict("wrong_state", text)


def is_established(account: Submitter) -> bool:
    """Whether it has rights of its own, which a class's terms can only add to."""
    return account.may_submit or account.is_staff


def apply(terms: Terms | Invitation, account: Submitter) -> None:
    """Set an account's fields, without saving. What the terms leave open stays as it is."""
    if is_established(account):
        account.quota_bytes = max(account.quota_bytes, terms.quota_bytes or 0)
        if account.ends_at and terms.ends_at:
            account.ends_at = max(account.ends_at, terms.ends_at)
    else:
        if terms.quota_bytes is not None:
            account.quota_bytes = terms.quota_bytes
        if terms.ends_at:
            account.ends_at, account.fate, account.heir = terms.ends_at, terms.fate, terms.heir
    account.approved = True
    account.scripts |= terms.scripts


@transaction.atomic
def admit(account: Submitter, terms: Invitation, *, actor: Submitter) -> None:
    """Give an account the terms of an invitation, which need not be stored."""
    account = Submitter.objects.select_for_update(no_key=True).get(pk=account.pk)
    with log.changing(account, actor=actor):
        apply(terms, account)
        account.save()
        if terms.group:
            account.groups.add(terms.group)
    AccessRequest.objects.filter(submitter=account).delete()
