"""A volunteer asks to submit, and an admin answers."""

from django.db import transaction
from django.utils.translation import gettext as _

from scheduler.admission.models import AccessRequest
from scheduler.audit import log
from scheduler.errors import Conflict
from scheduler.submitters import notices
from scheduler.submitters.models import Notice, Submitter


def pending_for(user: Submitter) -> AccessRequest | None:
    return None if user.may_submit else AccessRequest.objects.filter(submitter=user).first()


@transaction.atomic
def ask(user: Submitter, why: str) -> None:
    """Asking again rewords the request, and does not tell the admins twice."""
    if user.may_submit:
        raise Conflict("wrong_state", _("You may submit already."))
    if AccessRequest.objects.update_or_create(submitter=user, defaults={"why": why})[1]:
        notices.tell_admins(Notice.Code.ACCESS_REQUESTED, username=user.username)


@transaction.atomic
def approve(user: Submitter, *, actor: Submitter) -> None:
    """Let an account submit, whether or not it asked."""
    AccessRequest.objects.filter(submitter=user).delete()
    if log.update(Submitter.objects.filter(pk=user.pk), actor=actor, approved=True):
        notices.tell(user.pk, Notice.Code.ACCESS_GRANTED)


@transaction.atomic
def decline(request: AccessRequest, *, actor: Submitter) -> None:
    if unanswered := AccessRequest.objects.select_for_update().filter(pk=request.pk).first():
        log.deleted(unanswered, actor=actor)
        unanswered.delete()
        notices.tell(request.submitter_id, Notice.Code.ACCESS_DECLINED)
