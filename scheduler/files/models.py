import io
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO, cast

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import models

from scheduler.submitters.models import Submitter

BLOCK = 1024 * 1024
INCOMING = "incoming/"
"""The folder of the bucket in which hosts' files wait to be checked."""
UPLOAD_LIFETIME = timedelta(days=2)


def storage_name(sha256: str) -> str:
    return f"{sha256[:2]}/{sha256}"


class Blob(models.Model):
    """A big file in storage. The row comes first and goes last, so no file is ever unlisted."""

    sha256 = models.CharField(primary_key=True, max_length=64)
    touched_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.sha256


class Content(models.Model):
    """Bytes with their checksums: small ones in the row itself, big ones in a blob."""

    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    md5 = models.CharField(max_length=32)
    crc32 = models.PositiveBigIntegerField()
    data = models.BinaryField(null=True)
    blob = models.ForeignKey(Blob, models.PROTECT, null=True, related_name="%(class)ss")

    class Meta:
        abstract = True

    def open(self) -> BinaryIO:
        if self.blob_id:
            return cast(BinaryIO, default_storage.open(storage_name(self.blob_id)).file)
        return io.BytesIO(self.data or b"")

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        with self.open() as file:
            file.seek(start)
            while block := file.read(BLOCK):
                yield block

    def copy_to(self, path: Path, keep_alive: Callable[[], None] = lambda: None) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as target:
            for chunk in self.chunks():
                target.write(chunk)
                keep_alive()
        return path


class InputFile(Content):
    """A submitter's file, charged once however many batches use it and under whatever names."""

    submitter = models.ForeignKey(Submitter, models.PROTECT, db_index=False, related_name="files")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["submitter", "sha256"], name="input_charged_once")
        ]

    def __str__(self) -> str:
        return self.sha256


class Upload(models.Model):
    """Quota held for bytes on their way in. Once finished, it holds the file for a batch."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    submitter = models.ForeignKey(Submitter, models.PROTECT, related_name="uploads")
    name = models.CharField(max_length=1000, blank=True)
    length = models.PositiveBigIntegerField(default=0)
    reserved_bytes = models.PositiveBigIntegerField(default=0)
    expected_sha256 = models.CharField(max_length=64, blank=True)
    metadata = models.TextField(blank=True, help_text="Upload-Metadata, which tus gives back.")
    file = models.ForeignKey(InputFile, models.DO_NOTHING, null=True, related_name="uploads")
    expires_at = models.DateTimeField()
    physical = models.BooleanField(default=False, help_text="BOINC's scripts know it by its name.")
    open_ended = models.BooleanField(default=False, help_text="Its length grows as bytes come.")
    lifetime_seconds = models.FloatField(
        default=UPLOAD_LIFETIME.total_seconds(), help_text="From its last bytes."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["submitter", "name"], condition=models.Q(physical=True), name="named_once"
            )
        ]

    def __str__(self) -> str:
        return self.name or str(self.id)

    @property
    def final_length(self) -> int | None:
        return None if self.open_ended else self.length

    @property
    def path(self) -> Path:
        """Where the bytes of a resumable upload gather, on a site without S3."""
        return settings.INCOMING_DIR / self.id.hex


class UploadPiece(Content):
    """A stretch of an unfinished upload, on a site with S3. The pieces have no gap between."""

    upload = models.ForeignKey(Upload, models.DO_NOTHING, db_index=False, related_name="pieces")
    start = models.PositiveBigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "start"], name="piece_sent_once")]

    def __str__(self) -> str:
        return f"{self.upload_id} from {self.start}"


class Transfer(models.Model):
    """The one file that an attempt is sending straight to S3, as its host describes it."""

    class State(models.TextChoices):
        SENDING = "sending"
        SENT = "sent"
        REFUSED = "refused"

    # It may outlast its attempt, until the next tidying.
    attempt = models.OneToOneField(
        "scheduler.Attempt", models.DO_NOTHING, db_constraint=False, related_name="+"
    )
    kind = models.CharField(max_length=6)
    name = models.CharField(max_length=1000, blank=True)
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    executable = models.BooleanField()
    state = models.CharField(max_length=7, choices=State, default=State.SENDING)
    token = models.UUIDField(default=uuid.uuid4)
    upload_id = models.TextField(blank=True, help_text="S3's name for the upload of its parts.")
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.place

    @property
    def place(self) -> str:
        return INCOMING + self.token.hex
