"""The bytes of a broadcast. Those of a stream can be read while it is still being sent."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from django.utils.translation import gettext as _

from batchyard.broadcasts import WantedFile
from scheduler.broadcasts.models import Broadcast
from scheduler.errors import NotFound
from scheduler.files import partial
from scheduler.files.models import InputFile

STRETCH_BYTES = 64 * 1024 * 1024
"""The most that one request reads of a stream that still flows."""


def described(broadcast: Broadcast) -> WantedFile:
    if not broadcast.upload.file:
        with suppress(FileNotFoundError):
            size = partial.of(broadcast.upload).size()
            return WantedFile(broadcast.pk, size, executable=broadcast.executable)
    file = file_of(broadcast)
    return WantedFile(broadcast.pk, file.size, file.sha256, broadcast.executable)


def if_there(broadcast: Broadcast) -> WantedFile | None:
    with suppress(NotFound):
        return described(broadcast)
    return None


def stretch(broadcast: Broadcast, start: int) -> Iterator[bytes]:
    """What there is from ``start`` on, which may be nothing."""
    if not broadcast.upload.file:
        with suppress(FileNotFoundError):
            so_far = partial.of(broadcast.upload)
            if (end := min(so_far.size(), start + STRETCH_BYTES)) <= start:
                return iter(())
            chunks = so_far.read(start, end)
            return chain([next(chunks, b"")], chunks)
    return file_of(broadcast).chunks(start)


def file_of(broadcast: Broadcast) -> InputFile:
    """A stream may have been finished, or removed, since its row was read."""
    finished = InputFile.objects.filter(uploads=broadcast.upload)
    if file := broadcast.upload.file or finished.first():
        return file
    raise NotFound("not_found", _("The broadcast has no whole file."))
