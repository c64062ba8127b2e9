"""Who may edit translations: admins, and the translators whom they appoint."""

from django.contrib.auth.models import AnonymousUser, Permission
from django.db.models import QuerySet

from scheduler.audit import log
from scheduler.submitters.models import Submitter


def may_translate(user: Submitter | AnonymousUser) -> bool:
    return user.has_perm("portal.translate")


def _permission() -> Permission:
    return Permission.objects.get(content_type__app_label="portal", codename="translate")


def translators() -> QuerySet[Submitter]:
    return Submitter.objects.filter(user_permissions=_permission()).order_by("username")


def appoint(user: Submitter, *, actor: Submitter) -> None:
    with log.changing(user, actor=actor):
        user.user_permissions.add(_permission())


def dismiss(user: Submitter, *, actor: Submitter) -> None:
    with log.changing(user, actor=actor):
        user.user_permissions.remove(_permission())
