"""Who may edit translations."""

from django.contrib.auth.models import AnonymousUser

from scheduler.submitters.models import Submitter

PERMISSION = "portal.translate"


def may_translate(user: Submitter | AnonymousUser) -> bool:
    return user.has_perm(PERMISSION)
