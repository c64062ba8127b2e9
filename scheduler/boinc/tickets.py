"""The signed addresses of an attempt's files. A client sends no other proof of who it is."""

import hashlib
import hmac

from django.conf import settings
from django.db.models import QuerySet

from scheduler.database.prepared import prepared
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host, Standing

DOWNLOAD = "boinc/download"
UPLOAD = "boinc/upload"


def of(key: str) -> str:
    secret = f"{__name__}{settings.SECRET_KEY}".encode()
    return f"{key}.{hmac.digest(secret, key.encode(), hashlib.sha256)[:16].hex()}"


def key_in(ticket: str) -> str | None:
    """The attempt's key, unless the ticket is not one of ours."""
    key = ticket.rpartition(".")[0]
    return key if hmac.compare_digest(of(key).encode(), ticket.encode()) else None


def holder(key: str) -> Host | None:
    """The host that was given the attempt, unless it has been shut out since."""
    return next(iter(_holders(Attempt.pk_in(key) or 0, key.partition("-")[2])), None)


@prepared
def _holders(attempt: int, request_id: str) -> QuerySet[Host]:
    hosts = Host.objects.enrolled().exclude(standing=Standing.BANNED)
    return hosts.filter(attempts=attempt, attempts__request_id=request_id)
