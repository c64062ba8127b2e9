"""The account key: an enrolment token of the pool ``foreign`` that its owner can read again."""

from django.db import transaction

from scheduler import sealing
from scheduler.audit import log
from scheduler.hosts import enrolling
from scheduler.hosts.models import EnrolmentToken, Pool
from scheduler.submitters.models import Submitter
from scheduler.volunteers.models import Volunteer

PURPOSE = "account key"


def current(account: Submitter) -> str | None:
    """None if there is none, it was revoked, or the site's secret key has changed since."""
    volunteer = Volunteer.objects.filter(account=account, key__revoked_at=None).exclude(key=None)
    sealed = volunteer.values_list("sealed_key", flat=True).first()
    return sealing.unseal(sealed, PURPOSE) if sealed else None


@transaction.atomic
def obtain(account: Submitter) -> str:
    """The current key, or else a new one. One that can no longer be read keeps working."""
    volunteer = Volunteer.locked(account)
    if secret := current(account):
        return secret
    secret = enrolling.issue_token(Pool.FOREIGN, account)
    volunteer.key = EnrolmentToken.matching(secret).get()
    volunteer.sealed_key = sealing.seal(secret, PURPOSE)
    volunteer.save()
    return secret


@transaction.atomic
def replace(account: Submitter) -> str:
    if old := Volunteer.locked(account).key:
        with log.changing(old, actor=account):
            old.revoke()
    return obtain(account)
