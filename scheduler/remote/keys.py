"""Submit keys. An account has at most one, and it opens only BOINC's submission calls."""

import hashlib

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from scheduler import sealing
from scheduler.errors import Forbidden
from scheduler.phrases import gettext as _
from scheduler.remote.models import SubmitKey
from scheduler.submitters import accounts, quota
from scheduler.submitters.models import Submitter

_PURPOSE = "submit key"


def _usable() -> QuerySet[SubmitKey]:
    return SubmitKey.objects.filter(revoked_at=None, submitter__is_active=True)


def current(submitter: Submitter) -> SubmitKey | None:
    return _usable().filter(submitter=submitter).first()


@transaction.atomic
def reveal(submitter: Submitter) -> str:
    """The account's key. One is made if there is none, or none that can still be decrypted."""
    accounts.require_approved(submitter)
    quota.lock(submitter.pk)  # Two requests at once get the same key.
    if (key := current(submitter)) and (secret := sealing.unseal(key.sealed, _PURPOSE)):
        return secret
    revoke(submitter)
    key, secret = SubmitKey.issue(submitter=submitter)
    key.sealed = sealing.seal(secret, _PURPOSE)
    key.save(update_fields=["sealed"])
    return secret


def revoke(submitter: Submitter) -> None:
    submitter.submit_keys.filter(revoked_at=None).update(revoked_at=timezone.now())


def owner_of(secret: str) -> Submitter:
    return _owner(SubmitKey.matching(secret).first())


def signer_of(subject: str, signature: str) -> Submitter:
    """Whose key gives ``md5(key + subject)``. A link names no account, so each key is tried."""

    def signed(key: SubmitKey) -> bool:
        if not (secret := sealing.unseal(key.sealed, _PURPOSE)):
            return False
        digest = hashlib.md5((secret + subject).encode(), usedforsecurity=False).hexdigest()
        return constant_time_compare(digest, signature)

    return _owner(next(filter(signed, _usable()), None))


def wrong(code: str = "bad_key") -> Forbidden:
    text = _("Use the BOINC submit key from the portal's API tokens page. No other key works.")
    return Forbidden(code, text)


def _owner(key: SubmitKey | None) -> Submitter:
    if not key or not key.submitter.is_active:
        raise wrong()
    accounts.require_approved(key.submitter)
    return key.submitter
