"""The server's own disk: keeping room on it, and scratch folders."""

import errno
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import OperationalError

from scheduler.errors import DiskFull
from scheduler.phrases import gettext as _

_SCRATCH = "scratch-"
_STALE = timedelta(days=2)
"""Nothing runs as long as this."""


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


@contextmanager
def unless_full() -> Iterator[None]:
    """For a write that can be done without, and so must not fail a request."""
    try:
        yield
    except Exception as error:
        if not caused(error):
            raise


def scratch_folder(inside: Path | None = None) -> "tempfile.TemporaryDirectory[str]":
    """A folder on the same disk as the store, so that a file moves in without a copy."""
    return tempfile.TemporaryDirectory(
        prefix=_SCRATCH, dir=inside or settings.INCOMING_DIR, ignore_cleanup_errors=True
    )


def stale(folder: Path, pattern: str, now: datetime) -> Iterator[Path]:
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < (now - _STALE).timestamp():
                yield path


def remove_stale_scratch(now: datetime) -> None:
    """Remove the folders of processes that were killed."""
    for place in filter(None, [settings.INCOMING_DIR, getattr(default_storage, "location", "")]):
        for folder in stale(Path(place), f"{_SCRATCH}*", now):
            shutil.rmtree(folder, ignore_errors=True)
