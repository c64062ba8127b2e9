"""The store of big files, each kept once under its SHA-256."""

import math
import os
import re
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, cast

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage, storages
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from scheduler.files import disk
from scheduler.files.models import Blob, InputFile, storage_name
from scheduler.site.models import Lease

if TYPE_CHECKING:
    from scheduler.files.s3 import Bucket

GRACE = timedelta(hours=1)
"""How long a file that was just stored is safe from collection with nothing pointing to it."""

PART_BYTES = 64 * 1024 * 1024
MAX_PARTS = 10_000
"""S3's limit."""


class DurableStorage(FileSystemStorage):
    """Saves a local file so that it appears whole or not at all, and survives a power cut."""

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name  # The same name means the same bytes.

    def _save(self, name: str, content: File) -> str:
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        with disk.scratch_folder(Path(self.location)) as folder:
            draft = Path(folder, "draft")
            try:
                draft.hardlink_to(str(content.name))
            except OSError:  # Another file system, or one without links.
                shutil.copyfile(str(content.name), draft)
            _flush(draft)
            draft.replace(target)
        _flush(target.parent)
        return name


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def bucket() -> "Bucket | None":
    """The store, if it is in S3."""
    files = storages["default"]
    return None if isinstance(files, FileSystemStorage) else cast("Bucket", files)


def part_spans(size: int) -> Iterator[tuple[int, int]]:
    """The start and the size of each part in which a file goes into S3."""
    step = max(PART_BYTES, math.ceil(size / MAX_PARTS))
    return ((start, min(step, size - start)) for start in range(0, size, step))


def store(path: Path, sha256: str) -> None:
    if _needs(sha256):
        with path.open("rb") as file:
            default_storage.save(storage_name(sha256), File(file, str(path)))


def adopt(files: "Bucket", name: str, sha256: str, keep_alive: Callable[[], None]) -> None:
    """Store a file that is in the bucket already, has been checked, and can no longer change."""
    if _needs(sha256):
        files.copy(name, storage_name(sha256), keep_alive)


def _needs(sha256: str) -> bool:
    # This waits for a collection of the same blob to end, and shields it from the next one.
    Blob.objects.update_or_create(sha256=sha256, defaults={"touched_at": timezone.now()})
    return not default_storage.exists(storage_name(sha256))


def seems_empty() -> bool:
    """Whether the store lacks a file that is in use, as it does if it is not the site's own."""
    sample = InputFile.objects.exclude(blob=None).first()
    return sample is not None and not default_storage.exists(storage_name(sample.sha256))


def _unused(now: datetime) -> QuerySet[Blob]:
    # A backup may list a file whose last user has gone since.
    backups = Lease.objects.filter(key__startswith="backup:", expires_at__gt=now)
    blobs = Blob.objects.filter(~Exists(backups), touched_at__lt=now - GRACE)
    for relation in Blob._meta.related_objects:
        users = relation.field.model._default_manager.filter(blob=OuterRef("pk"))
        blobs = blobs.filter(~Exists(users))
    return blobs


def collect_garbage(now: datetime) -> None:
    for sha256 in list(_unused(now).values_list("pk", flat=True)[:10_000]):
        with transaction.atomic():
            if blob := _unused(now).select_for_update().filter(pk=sha256).first():
                blob.delete()
                default_storage.delete(storage_name(sha256))
    if files := bucket():
        _abort_dead_saves(files, now)


def _abort_dead_saves(files: "Bucket", now: datetime) -> None:
    """S3 keeps, unseen, the parts that a process had saved when it was killed."""
    lately = Blob.objects.filter(touched_at__gt=now - timedelta(days=1))
    for name, upload_id in files.unfinished_uploads():
        if (match := re.fullmatch("../([0-9a-f]{64})", name)) and not lately.filter(pk=match[1]):
            files.abort_upload(name, upload_id)
