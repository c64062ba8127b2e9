"""Deactivating accounts, now or on their end dates.

One transaction shuts an account out. Winding it up takes many, each of which can be repeated, and
`end_due` finishes what was interrupted.
"""

import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from scheduler.admission.handing_over import hand_over
from scheduler.admission.models import AccessRequest, Invitation
from scheduler.allowances.models import QuotaRequest
from scheduler.audit import log
from scheduler.batches import control, deleting
from scheduler.batches.models import ENDED, Batch
from scheduler.datasets import passing_on, removing
from scheduler.errors import Conflict, NotFound, Refusal
from scheduler.files import uploads
from scheduler.submitters import notices
from scheduler.submitters.models import Fate, Notice, Submitter

logger = logging.getLogger(__name__)

WARNING = timedelta(days=7)


def possible_heirs() -> QuerySet[Submitter]:
    active = Submitter.objects.filter(is_active=True)
    return active.filter(approved=True) | active.filter(is_superuser=True)


def deactivate(
    accounts: Collection[Submitter],
    fate: str,
    heir: Submitter | None = None,
    *,
    at: datetime | None = None,
    actor: Submitter,
) -> None:
    """Deactivate all of them or none, now or ``at`` a later time."""
    heir = heir if fate == Fate.HAND_OVER else None
    with transaction.atomic():
        _require_another_admin(accounts)
        stays = heir and heir not in accounts and possible_heirs().contains(heir)
        if fate == Fate.HAND_OVER and not stays:
            text = _("Choose an account that stays active and may submit.")
            raise Refusal("invalid", text, field="heir")
        for account in accounts:
            _lock(account)
            with log.changing(account, actor=actor):
                account.fate, account.heir = fate, heir
                if at and account.is_active:
                    account.ends_at = at
                    account.save()
                elif at:
                    text = _("%(name)s is deactivated already, and cannot be given an end date.")
                    raise Conflict("wrong_state", text, name=account.username)
                else:
                    _shut_out(account)
    for account in accounts:
        wind_up(account, actor=actor)


@transaction.atomic
def reactivate(account: Submitter, *, actor: Submitter) -> None:
    """Let an account sign in again, or call off its end. What was revoked stays revoked."""
    _lock(account)
    if account.winding_up:
        text = _("%(name)s is still being deactivated. Try again in a minute.")
        raise Conflict("wrong_state", text, name=account.username)
    with log.changing(account, actor=actor):
        account.is_active = True
        account.ends_at, account.warned_of, account.fate, account.heir = None, None, Fate.KEEP, None
        account.save()


def end_due(now: datetime) -> None:
    """Warn the accounts whose end dates are near, and deactivate those whose dates have come."""
    active = Submitter.objects.filter(is_active=True)
    near = active.filter(ends_at__range=(now, now + WARNING)).exclude(warned_of=F("ends_at"))
    for account in near:
        with transaction.atomic():
            if account.ends_at and near.filter(pk=account.pk).update(warned_of=account.ends_at):
                ends_at = account.ends_at.isoformat()
                notices.tell(account.pk, Notice.Code.ACCOUNT_ENDING, ends_at=ends_at)
    for account in active.filter(ends_at__lte=now):
        _end_on_date(account, now)
    for account in Submitter.objects.filter(winding_up=True):
        wind_up(account)


@transaction.atomic
def _end_on_date(account: Submitter, now: datetime) -> None:
    is_last = _leaves_no_admin([account])
    _lock(account)
    if not (account.is_active and account.ends_at and account.ends_at <= now):
        return
    with log.changing(account, actor=None):
        if is_last:
            logger.warning("%s is the last admin, so their end date is dropped.", account)
            account.ends_at = None
            account.save()
        else:
            _shut_out(account)


def _lock(account: Submitter) -> None:
    account.refresh_from_db(from_queryset=Submitter.objects.select_for_update(no_key=True))


def _leaves_no_admin(leaving: Collection[Submitter]) -> bool:
    """It locks the admins, so that two cannot deactivate each other."""
    admins = Submitter.objects.filter(is_active=True, is_superuser=True, is_staff=True)
    locked = set(admins.select_for_update(no_key=True).order_by("pk"))
    return bool(locked) and locked.issubset(leaving)


def _require_another_admin(leaving: Collection[Submitter]) -> None:
    if _leaves_no_admin(leaving):
        text = _("The last admin cannot be deactivated. Make another account an admin first.")
        raise Conflict("wrong_state", text)


def _shut_out(account: Submitter) -> None:
    now = timezone.now()
    account.is_active, account.deactivated_at, account.winding_up = False, now, True
    account.save()
    unused = Invitation.objects.filter(email__iexact=account.email, members=None).exclude(email="")
    own = account.tokens, account.submit_keys, account.enrolment_tokens, account.invitations
    for credentials in (*own, unused):
        credentials.filter(revoked_at=None).update(revoked_at=now)
    account.webhooks.all().delete()
    AccessRequest.objects.filter(submitter=account).delete()
    account.quota_requests.filter(state=QuotaRequest.State.OPEN).delete()


def wind_up(account: Submitter, *, actor: Submitter | None = None) -> None:
    """Carry out the fate of an account that is shut out. If its heir has gone, all is kept."""
    unfinished = Submitter.objects.filter(
        pk=account.pk, winding_up=True, deactivated_at=account.deactivated_at
    )
    if not unfinished.exists():
        return
    heirs = possible_heirs().filter(pk=account.heir_id or 0)
    heir = heirs.first() if account.fate == Fate.HAND_OVER else None
    hosts = account.hosts.enrolled()
    if heir:
        hosts.update(owner=heir)
    else:
        hosts.update(revoked_at=timezone.now())

    _dispose_of(Batch.objects.visible().filter(submitter__in=unfinished), account.fate, heir, actor)
    for dataset in account.datasets.all():
        if heir:
            passing_on.hand_over(dataset, heir)
        elif account.fate == Fate.DELETE:
            removing.delete(dataset, force=True, actor=actor)
    for upload in account.uploads.all():
        uploads.terminate(upload)

    with transaction.atomic():
        if not unfinished.update(winding_up=False):
            return
        if heir:
            notices.tell(heir.pk, Notice.Code.HANDED_OVER, username=account.username)
        elif account.fate == Fate.DELETE:
            account.notices.all().delete()


def _dispose_of(
    batches: QuerySet[Batch], fate: str, heir: Submitter | None, actor: Submitter | None
) -> None:
    for batch in batches.exclude(state__in=ENDED):
        with suppress(NotFound, Conflict):  # It was deleted, or it ended, a moment ago.
            control.cancel(batch, actor=actor)
    for batch in batches:
        with suppress(NotFound):
            if heir:
                hand_over(batch, heir)
            elif fate == Fate.DELETE:
                deleting.delete(batch)
