"""What the servers of one site must have in common, by the variable that decides it."""

import secrets
from urllib.parse import urlsplit

from django.conf import settings
from django.core.files.base import ContentFile
from django.utils.crypto import salted_hmac

from scheduler.files import storage

VITAL = {
    "BATCHYARD_SECRET_KEY": "has another secret key. Set the same BATCHYARD_SECRET_KEY on each",
    "BATCHYARD_S3_URL": (
        "keeps its files elsewhere. Set the same BATCHYARD_S3_URL on each, "
        "or give them one shared BATCHYARD_DATA"
    ),
    "REDIS_URL": (
        "uses another queue of tasks. Set the same REDIS_URL and BATCHYARD_REDIS_PREFIX on each"
    ),
}
"""Those without which the site cannot work. The others may differ while they are being changed."""

_MARK = "store-id"


def of_this_node(folder_id: str) -> dict[str, str]:
    """A folder or a bucket has many names, so it is known by a random mark that it holds."""
    return {
        "BATCHYARD_SECRET_KEY": salted_hmac(__name__, "", algorithm="sha256").hexdigest(),
        "BATCHYARD_S3_URL": _bucket_id() or folder_id,
        "REDIS_URL": _redis_id() or folder_id,
        "BATCHYARD_SITE_URL": settings.SITE_URL,
        "BATCHYARD_TIME_ZONE": settings.TIME_ZONE,
        "BATCHYARD_HOST_LEASE": f"{settings.HOST_LEASE_SECONDS:g}s",
    }


def _bucket_id() -> str | None:
    if not (bucket := storage.bucket()):
        return None
    if not bucket.exists(_MARK):
        bucket.save(_MARK, ContentFile(secrets.token_hex(16).encode()))
    with bucket.open(_MARK) as mark:
        return mark.read().decode()


def _redis_id() -> str | None:
    """Redis may be emptied at any time, so it can hold no mark."""
    if "global_keyprefix" not in (options := settings.CELERY_BROKER_TRANSPORT_OPTIONS):
        return None
    url = urlsplit(settings.CELERY_BROKER_URL)
    number = url.path.strip("/") if url.hostname else ""
    return f"{number or 0} {options['global_keyprefix']}"
