"""Files in a multipart request, taken in under the sender's quota."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, cast

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest

from scheduler.files.intake import Intake
from scheduler.files.staging import Staged
from scheduler.submitters.models import Submitter

SLACK = 256 * 1024
"""The part of a request that may be fields and headers, which are not charged."""


class StagedFile(UploadedFile):
    """A file part. Its bytes are in the intake."""

    def __init__(self, name: str, staged: Staged) -> None:
        super().__init__(None, name, size=staged.size)
        self.sha256 = staged.sha256

    def as_key(self) -> dict[str, Any]:
        """The file as a submission names it."""
        return {"name": self.name, "sha256": self.sha256}

    def close(self) -> None:
        pass


class Reception(FileUploadHandler):
    """Reserves quota from ``Content-Length`` before it reads a byte of the body."""

    chunk_size = 1024 * 1024

    def __init__(self, request: HttpRequest, cleanup: ExitStack) -> None:
        super().__init__(request)
        self._request = request
        self._cleanup = cleanup

    @cached_property
    def intake(self) -> Intake:
        # Made late, since a token's user is not known when the handler is installed.
        return self._cleanup.enter_context(Intake(cast(Submitter, self._request.user)))

    def handle_raw_input(self, stream: Any, meta: Any, content_length: int, *args: Any) -> None:
        self.intake.reserve(content_length, slack=SLACK)

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self.intake.write(raw_data)

    def file_complete(self, file_size: int) -> StagedFile:
        return StagedFile(self.file_name or "", self.intake.finish())


@contextmanager
def receiving(request: HttpRequest) -> Iterator[Reception]:
    """Let a view take files. Enter this before anything reads the body, the CSRF check included."""
    with ExitStack() as cleanup:
        reception = Reception(request, cleanup)
        request.upload_handlers = [reception]
        yield reception
