"""The server's own disk: keeping room on it, and scratch folders."""

import errno
import shutil
import tempfile
from datetime import datetime, timedelta

from django.conf import settings
from django.db import OperationalError
from django.utils.translation import gettext as _

from scheduler.errors import DiskFull

_SCRATCH = "scratch-"


def full() -> DiskFull:
    text = _(
        "The server's disk is full, so nothing was stored. Tell an admin, and try again later."
    )
    return DiskFull("disk_full", text)


def require_room(size: int) -> None:
    """Files stop short of filling the disk, so the database can go on and batches be deleted."""
    if shutil.disk_usage(settings.INCOMING_DIR).free - size < settings.MIN_FREE_DISK_BYTES:
        raise full()


def caused(error: BaseException) -> bool:
    """Whether an error came from a full disk."""
    if isinstance(error, OperationalError):
        cause = error.__cause__
        return (
            getattr(cause, "sqlstate", "") == "53100"
            or getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL"
        )
    return isinstance(error, DiskFull) or (
        isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    )


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """A folder on the same disk as the store, so that a file moves in without a copy."""
    return tempfile.TemporaryDirectory(
        prefix=_SCRATCH, dir=settings.INCOMING_DIR, ignore_cleanup_errors=True
    )


def remove_stale_scratch(now: datetime) -> None:
    """Remove the folders of processes that were killed. Nothing runs as long as this waits."""
    limit = (now - timedelta(days=2)).timestamp()
    for folder in settings.INCOMING_DIR.glob(f"{_SCRATCH}*"):
        if folder.exists() and folder.stat().st_mtime < limit:
            shutil.rmtree(folder, ignore_errors=True)
