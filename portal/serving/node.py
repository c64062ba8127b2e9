"""This server as one of the site's: it must agree with the others, and tidy its own disk."""

import logging
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from portal import data_folder
from portal.management import database
from portal.serving.supervisor import Service
from scheduler.files import disk, signing, storage
from scheduler.nodes import joining, traits

logger = logging.getLogger(__name__)

NO_DIRECT_UPLOADS = (
    "Warning: this S3 does not hold a signed upload to its terms, so hosts send their outputs "
    "through the web server."
)
FILES_MISSING = (
    "Warning: the store lacks files that the database lists. If BATCHYARD_S3_URL or BATCHYARD_DATA "
    "is new, copy the files over. “batchyard-server verify” names them."
)


@contextmanager
def joined(roles: Sequence[str], warn: Callable[[str], None]) -> Iterator[Service]:
    """Join the site or say why not, and give the service that keeps this server known."""
    name = f"{socket.gethostname()}:{settings.DATA_DIR} ({','.join(roles)})"
    mine: dict[str, str] = {}
    _try_store(warn)
    # On a full disk it must still start, so that people can download and delete.
    with disk.unless_full(), database.one_at_a_time():
        mine = traits.of_this_node(data_folder.secret(settings.DATA_DIR / "folder-id"))
        for warning in joining.join(name, mine, timezone.now()):
            warn(warning)
    try:
        yield Service("node", partial(_keep_house, name, mine))
    finally:
        with suppress(Error):
            database.knock()  # Stopping must not wait for a database that is down.
            joining.leave(name)


def _try_store(warn: Callable[[str], None]) -> None:
    if (bucket := storage.bucket()) and bucket.direct and not signing.for_uploads(bucket):
        warn(NO_DIRECT_UPLOADS)
    if storage.seems_empty():
        warn(FILES_MISSING)


def _keep_house(name: str, mine: dict[str, str]) -> None:
    while True:
        time.sleep(joining.PULSE_SECONDS)
        disk.remove_stale_scratch(timezone.now())  # No worker may see this disk.
        try:
            joining.pulse(name, mine, timezone.now())
        except Error as error:
            logger.warning("This server could not record that it is running: %s", error)
        connection.close()
