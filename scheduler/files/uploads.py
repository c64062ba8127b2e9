"""Resumable uploads, from reserving their quota to storing their files."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from scheduler import phrases
from scheduler.database.sets import release_connection
from scheduler.errors import Conflict, NotFound, Refusal, TooLarge
from scheduler.files import disk, inputs, partial
from scheduler.files.models import UPLOAD_LIFETIME, InputFile, Upload
from scheduler.files.staging import Staged
from scheduler.phrases import gettext as _
from scheduler.phrases import storable
from scheduler.submitters import quota
from scheduler.submitters.models import Ledger, Submitter

MAX_BYTES = 1_000_000_000_000
SILENCE = timedelta(minutes=3)
"""Nobody can resume an open-ended upload but its sender, who calls in even with nothing to send."""


def create(
    submitter: Submitter,
    length: int,
    *,
    name: str = "",
    sha256: str = "",
    metadata: str = "",
    idempotency_key: str = "",
) -> Upload:
    """Reserve the whole length, so that an upload which cannot fit is refused before it is sent.

    The same request with the same key gets the same upload, for as long as that lasts.
    """
    _check_length(length)
    request = repr((submitter.pk, length, sha256, idempotency_key))
    pk = uuid.uuid5(uuid.NAMESPACE_OID, request) if idempotency_key else uuid.uuid4()
    with transaction.atomic():
        ledger = quota.lock(submitter.pk)
        if earlier := Upload.objects.filter(pk=pk).first():
            return earlier
        quota.require_room(ledger, length)
        disk.require_room(length)
        quota.change(ledger, reserved=length)
        upload = Upload.objects.create(
            pk=pk,
            submitter=submitter,
            name=storable(name, 1000) or _("unnamed"),
            length=length,
            reserved_bytes=length,
            expected_sha256=storable(sha256, 64).lower(),
            metadata=metadata,
            expires_at=timezone.now() + UPLOAD_LIFETIME,
        )
        partial.of(upload).begin()
    offset(upload)  # An empty file is whole already.
    return upload


def create_open_ended(submitter: Submitter, name: str, lifetime: timedelta) -> Upload:
    """Its quota is reserved as its bytes come, and `end` gives it its length."""
    upload = Upload.objects.create(
        submitter=submitter,
        name=name,
        open_ended=True,
        lifetime_seconds=lifetime.total_seconds(),
        expires_at=timezone.now() + SILENCE,
    )
    partial.of(upload).begin()
    return upload


def hold(file: InputFile, name: str, lifetime: timedelta) -> Upload:
    """A finished upload of a file that its submitter has. Their ledger must be locked."""
    return Upload.objects.create(
        submitter_id=file.submitter_id,
        name=name,
        length=file.size,
        file=file,
        lifetime_seconds=lifetime.total_seconds(),
        expires_at=timezone.now() + lifetime,
    )


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        text = _("A file can be at most %(limit)s. Split it.")
        raise TooLarge("too_large", text, limit=phrases.size(MAX_BYTES))


def offset(upload: Upload) -> int:
    """How much has arrived. If that is all of it, the file is stored by the time this returns."""
    if upload.file_id:
        return upload.length
    try:
        return partial.of(upload).offset(lambda staged: _finish(upload, staged))
    except FileNotFoundError:  # Another request finished it, or ended it.
        if not Upload.objects.filter(pk=upload.pk).exclude(file=None).exists():
            raise _gone() from None
        return upload.length


def append(upload: Upload, start: int, length: int, chunks: Iterable[bytes]) -> int:
    """Add bytes at ``start``, and return the new offset. What arrives before a cut is kept."""
    if start != offset(upload):
        raise partial.wrong_offset()
    if upload.open_ended:
        _make_way(upload, start + length)
    if start + length > upload.length:
        text = _("These bytes go past the length that the upload was created with.")
        raise TooLarge("too_large", text)
    if length:
        disk.require_room(length)
        _renew(upload)
        release_connection()
        with suppress(FileNotFoundError):  # Ended by another request. `offset` says how.
            partial.of(upload).write(start, chunks)
    return offset(upload)


def end(upload: Upload, length: int) -> int:
    """Say that an open-ended upload has all its bytes, and store it. Repeating it is harmless."""
    if length != offset(upload) or upload.final_length not in (None, length):
        raise Conflict("wrong_offset", _("Give the upload's length with its last bytes, or after."))
    with transaction.atomic():
        ledger = _lock(upload)
        if upload.open_ended:
            upload.open_ended = False
            _resize(ledger, upload, length)
    return offset(upload)


@transaction.atomic
def _make_way(upload: Upload, length: int) -> None:
    _check_length(length)
    ledger = _lock(upload)
    if upload.open_ended:
        if length > upload.length:
            quota.require_room_to_grow(ledger, length, reserved=upload.reserved_bytes)
        _resize(ledger, upload, max(length, upload.length))


def _lock(upload: Upload) -> Ledger:
    """Lock its submitter's ledger, and read it afresh."""
    ledger = quota.lock(upload.submitter_id)
    try:
        upload.refresh_from_db()
    except Upload.DoesNotExist:
        raise _gone() from None
    return ledger


def _resize(ledger: Ledger, upload: Upload, length: int) -> None:
    quota.change(ledger, reserved=length - upload.reserved_bytes)
    upload.length = upload.reserved_bytes = length
    upload.expires_at = _expiry(upload)
    upload.save()


def _renew(upload: Upload) -> None:
    upload.expires_at = _expiry(upload)
    Upload.objects.filter(pk=upload.pk).update(expires_at=upload.expires_at)


def _expiry(upload: Upload) -> datetime:
    lifetime = SILENCE if upload.open_ended else timedelta(seconds=upload.lifetime_seconds)
    return timezone.now() + lifetime


def _finish(upload: Upload, staged: Staged) -> None:
    if upload.expected_sha256 not in ("", staged.sha256):
        terminate(upload)
        text = _("“%(name)s” arrived with the wrong checksum. Did it change? Upload it again.")
        raise Refusal("checksum_mismatch", text, name=upload.name)
    content = staged.store()
    with transaction.atomic():
        ledger = quota.lock(upload.submitter_id)
        if not (live := Upload.objects.filter(pk=upload.pk).first()):
            raise _gone()
        upload.file, is_new = InputFile.objects.get_or_create(
            submitter_id=upload.submitter_id, sha256=staged.sha256, defaults=content
        )
        quota.change(ledger, stored=staged.size if is_new else 0, reserved=-live.reserved_bytes)
        upload.reserved_bytes, upload.expires_at = 0, _expiry(upload)
        upload.save()
        live.pieces.all().delete()


def terminate(upload: Upload, *, if_expired_by: datetime | None = None) -> None:
    """End an upload, finished or not. Its file stays if a batch has taken it up."""
    with transaction.atomic():
        ledger = quota.lock(upload.submitter_id)
        live = Upload.objects.filter(pk=upload.pk).first()
        if not live or (if_expired_by and live.expires_at > if_expired_by):
            return
        live.pieces.all().delete()
        live.delete()
        quota.change(ledger, reserved=-live.reserved_bytes)
        inputs.drop_unheld(ledger, [live.file_id] if live.file_id else [])
    upload.path.unlink(missing_ok=True)


def remove_abandoned(now: datetime) -> None:
    # A physical name lasts while a batch has its file, at no cost.
    in_use = Upload.objects.filter(physical=True, file__holds__isnull=False)
    for upload in Upload.objects.filter(expires_at__lte=now).exclude(pk__in=in_use):
        terminate(upload, if_expired_by=now)
    # A process may be killed between an upload's row and its file.
    for path in disk.stale(settings.INCOMING_DIR, "[0-9a-f]" * 32, now):
        if not Upload.objects.filter(pk=path.name, file=None).exists():
            path.unlink(missing_ok=True)


def _gone() -> NotFound:
    return NotFound("not_found", _("The upload has expired or was deleted. Upload it again."))
