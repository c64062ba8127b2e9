"""Where the bytes of a resumable upload gather, so that any web node can add to them.

Each way raises `FileNotFoundError` once another request has finished or ended the upload.
"""

import fcntl
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from django.db import transaction
from django.db.models import F, Max
from django.http import UnreadablePostError

from scheduler.database.sets import release_connection
from scheduler.errors import Conflict
from scheduler.files import disk, storage
from scheduler.files.models import BLOCK, Upload, UploadPiece
from scheduler.files.staging import Staged, Staging
from scheduler.phrases import gettext as _
from scheduler.site.background import Claim, Superseded
from scheduler.submitters import quota

PIECE_BYTES = 16 * 1024 * 1024
"""About the most that is sent again after a web node has died."""

Finish = Callable[[Staged], None]


def of(upload: Upload) -> "InFolder | InPieces":
    return InPieces(upload) if storage.bucket() else InFolder(upload)


def wrong_offset() -> Conflict:
    text = _("The upload is at another offset. Ask for it with HEAD, and go on from there.")
    return Conflict("wrong_offset", text)


class InFolder:
    """One file in the data folder. The offset is its size, so the two cannot disagree."""

    def __init__(self, upload: Upload) -> None:
        self._path, self._length = upload.path, upload.final_length

    def begin(self) -> None:
        self._path.touch()

    def offset(self, finish: Finish) -> int:
        """How much has arrived. One request at a time gets to ``finish`` a whole file."""
        with self._path.open("rb") as file, _exclusive(file):
            size = os.fstat(file.fileno()).st_size
            if size == self._length:
                release_connection()
                finish(Staged.of(self._path))
                self._path.unlink(missing_ok=True)
            return size

    def write(self, position: int, chunks: Iterable[bytes]) -> None:
        with self._path.open("r+b") as file:
            file.seek(position)
            for chunk in chunks:
                # Locking block by block lets a resumed upload take over from a stalled request.
                with _exclusive(file):
                    if not self._path.exists():
                        raise FileNotFoundError
                    if os.fstat(file.fileno()).st_size != position:
                        raise wrong_offset()
                    position += file.write(chunk)
                    file.flush()
            os.fsync(file.fileno())

    def size(self) -> int:
        return self._path.stat().st_size

    def read(self, position: int, end: int) -> Iterator[bytes]:
        """Bytes that have arrived. Once it has begun, finishing the upload does not cut it."""
        with self._path.open("rb") as file:
            file.seek(position)
            while block := file.read(min(end - file.tell(), BLOCK)):
                yield block


@contextmanager
def _exclusive(file: BinaryIO) -> Iterator[None]:
    fcntl.flock(file, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(file, fcntl.LOCK_UN)


class InPieces:
    """Stored pieces, since nothing can be added to a file in S3. Their rows give the offset."""

    def __init__(self, upload: Upload) -> None:
        self._upload = upload

    def begin(self) -> None:
        pass

    def offset(self, finish: Finish) -> int:
        """How much has arrived. One request at a time gets to ``finish`` a whole file."""
        claim = Claim(f"upload:{self._upload.pk}")
        while (size := self.size()) == self._upload.final_length:
            if claim.take():
                with suppress(Superseded):
                    self._join(claim, finish)
                    break
            release_connection()
            time.sleep(0.2)
        return size

    def write(self, position: int, chunks: Iterable[bytes]) -> None:
        chunks = iter(chunks)
        while size := self._write_piece(position, chunks):
            position += size

    def read(self, position: int, end: int) -> Iterator[bytes]:
        """Bytes that have arrived. Once it has begun, finishing the upload does not cut it."""
        wanted = self._upload.pieces.filter(start__gt=position - F("size"), start__lt=end)
        if not (pieces := list(wanted.order_by("start"))):
            raise FileNotFoundError
        for piece in pieces:
            for chunk in piece.chunks(position - piece.start):
                yield chunk[: end - position]
                if (position := position + len(chunk)) >= end:
                    return

    def size(self) -> int:
        unfinished = Upload.objects.filter(pk=self._upload.pk, file=None)
        end = Max(F("pieces__start") + F("pieces__size"), default=0)
        if not (ends := list(unfinished.annotate(end=end).values_list("end", flat=True))):
            raise FileNotFoundError
        return ends[0]

    def _write_piece(self, start: int, chunks: Iterator[bytes]) -> int:
        size = 0
        with Staging() as staging:
            try:
                while size < PIECE_BYTES and (chunk := next(chunks, b"")):
                    staging.write(chunk)
                    size += len(chunk)
            except UnreadablePostError:
                self._keep(start, staging.finish())
                raise
            self._keep(start, staging.finish())
        return size

    def _keep(self, start: int, piece: Staged) -> None:
        if not piece.size:
            return
        content = piece.store()
        with transaction.atomic():
            quota.lock(self._upload.submitter_id)
            if self.size() != start:  # A resumed upload has taken over from this request.
                raise wrong_offset()
            UploadPiece.objects.create(upload=self._upload, start=start, **content)
        release_connection()

    def _join(self, claim: Claim, finish: Finish) -> None:
        def chunks() -> Iterator[bytes]:
            for piece in pieces:
                for chunk in piece.chunks():
                    claim.renew()
                    release_connection()
                    yield chunk

        try:
            pieces = list(self._upload.pieces.order_by("start"))
            self.size()  # Still unfinished, so those were all of them.
            disk.require_room(self._upload.length)
            with Staging() as staging:
                finish(staging.add(chunks()))
        finally:
            claim.release()
