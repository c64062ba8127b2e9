"""The store of big files, each kept once under its SHA-256."""

import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from scheduler.files import disk
from scheduler.files.models import Blob, storage_name

GRACE = timedelta(hours=1)
"""How long a file that was just stored is safe from collection with nothing pointing to it."""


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


def store(path: Path, sha256: str) -> None:
    # This waits for a collection of the same blob to end, and shields it from the next one.
    Blob.objects.update_or_create(sha256=sha256, defaults={"touched_at": timezone.now()})
    if not default_storage.exists(storage_name(sha256)):
        with path.open("rb") as file:
            default_storage.save(storage_name(sha256), File(file, str(path)))


def _unused(now: datetime) -> QuerySet[Blob]:
    blobs = Blob.objects.filter(touched_at__lt=now - GRACE)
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
