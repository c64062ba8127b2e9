"""Asking for a larger disk quota, and the admins' answer."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from scheduler import phrases
from scheduler.allowances.models import QuotaRequest
from scheduler.audit import log
from scheduler.errors import Conflict, Refusal
from scheduler.phrases import storable
from scheduler.submitters import accounts, notices, quota
from scheduler.submitters.models import Notice, Submitter

State = QuotaRequest.State
MAX_WANTED_BYTES = 10**18


def pending() -> QuerySet[QuotaRequest]:
    """Oldest first."""
    waiting = QuotaRequest.objects.filter(state=State.OPEN, submitter__is_active=True)
    return waiting.select_related("submitter__ledger").order_by("pk")


def pending_for(submitter: Submitter) -> QuotaRequest | None:
    return submitter.quota_requests.filter(state=State.OPEN).first()


@transaction.atomic
def ask(submitter: Submitter, wanted_bytes: int, why: str) -> QuotaRequest:
    submitter = quota.lock(submitter.pk).submitter
    accounts.require_approved(submitter)
    if pending_for(submitter):
        raise Conflict("already_asked", _("You have asked already. An admin will answer."))
    if not submitter.quota_bytes < wanted_bytes <= MAX_WANTED_BYTES:
        text = _("Ask for more than the %(quota)s that you have, and at most %(limit)s.")
        sizes = phrases.size(submitter.quota_bytes), phrases.size(MAX_WANTED_BYTES)
        raise Refusal("invalid", text, field="wanted_bytes", quota=sizes[0], limit=sizes[1])
    notices.tell_admins(
        Notice.Code.QUOTA_REQUESTED, username=submitter.username, wanted_bytes=wanted_bytes
    )
    return submitter.quota_requests.create(wanted_bytes=wanted_bytes, why=storable(why))


@transaction.atomic
def grant(request: QuotaRequest, *, actor: Submitter) -> None:
    """A quota that has since grown past the request stays as it is."""
    if _close(request, State.GRANTED, actor):
        asker = Submitter.objects.filter(pk=request.submitter_id)
        short = asker.filter(quota_bytes__lt=request.wanted_bytes)
        log.update(short, actor=actor, quota_bytes=request.wanted_bytes)
        granted = asker.get().quota_bytes
        notices.tell(request.submitter_id, Notice.Code.QUOTA_GRANTED, quota_bytes=granted)


@transaction.atomic
def decline(request: QuotaRequest, *, actor: Submitter) -> None:
    if _close(request, State.DECLINED, actor):
        code = Notice.Code.QUOTA_DECLINED
        notices.tell(request.submitter_id, code, wanted_bytes=request.wanted_bytes)


def _close(request: QuotaRequest, answer: str, actor: Submitter) -> bool:
    """False if it had this answer already, as after a double click."""
    row = QuotaRequest.objects.filter(pk=request.pk)
    closed = log.update(row.filter(state=State.OPEN), actor=actor, state=answer)
    request.refresh_from_db()
    if request.state != answer:
        raise Conflict("already_answered", _("This request has been answered already."))
    return bool(closed)
