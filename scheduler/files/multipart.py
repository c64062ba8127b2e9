"""Files in a multipart request, taken in under the sender's quota."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, cast

from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest, QueryDict
from django.http.multipartparser import MultiPartParser
from django.utils.translation import gettext as _

from scheduler.database.sets import release_connection
from scheduler.errors import Refusal
from scheduler.files.intake import Intake
from scheduler.files.staging import Staged
from scheduler.submitters.models import Submitter

SLACK = 256 * 1024
"""The part of a request that may be fields and headers, which are not charged."""


class StagedFile(UploadedFile):
    """A file part. Its bytes are in the intake."""

    def __init__(self, name: str, staged: Staged) -> None:
        super().__init__(size=staged.size)
        self._name = name  # Django's setter would drop the folders, and cut a long name short.
        self.staged = staged
        self.sha256 = staged.sha256

    def as_key(self) -> dict[str, Any]:
        """The file as a submission names it."""
        return {"name": self.name, "sha256": self.sha256}

    def close(self) -> None:
        pass


class _Parser(MultiPartParser):
    _post: QueryDict

    def fields_so_far(self) -> QueryDict:
        return self._post

    def sanitize_file_name(self, file_name: str) -> str:
        """Leave the name as it was sent. It is a label, and is checked with the submission.

        Django would unescape ``R&amp;D``, and drop the joiners and spaces of many scripts.
        """
        return file_name.replace("%22", '"')  # As browsers and curl write a quote.


class _WholeBody:
    """A body that must reach its closing boundary. Django silently drops a part that is cut."""

    def __init__(self, stream: Any, boundary: bytes) -> None:
        self._stream = stream
        self._closing = b"--" + boundary + b"--"
        self._tail = b""

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(size)
        self._tail = (self._tail + chunk[-1024:])[-1024:]
        if not chunk and self._closing not in self._tail:
            raise Refusal("incomplete_request", _("The request was cut short. Send it again."))
        return chunk


class _Parts(FileUploadHandler):
    def __init__(self, intake: Callable[[], Intake]) -> None:
        super().__init__()
        self._get_intake = intake

    @cached_property
    def _intake(self) -> Intake:
        return self._get_intake()

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self._intake.write(raw_data)

    def file_complete(self, file_size: int) -> StagedFile:
        return StagedFile(self.file_name or "", self._intake.finish())


class Reception(FileUploadHandler):
    """Reserves quota from ``Content-Length`` before it reads a byte of the body."""

    def __init__(self, request: HttpRequest, cleanup: ExitStack) -> None:
        super().__init__(request)
        self._request = request
        self._cleanup = cleanup

    @cached_property
    def intake(self) -> Intake:
        # Made late, since a token's user is not known when the handler is installed.
        return self._cleanup.enter_context(Intake(cast(Submitter, self._request.user)))

    def handle_raw_input(
        self, stream: Any, meta: Any, content_length: int, boundary: Any, encoding: Any = None
    ) -> Any:
        self.intake.reserve(content_length, slack=SLACK)
        release_connection()
        body: Any = _WholeBody(stream, boundary)
        return _Parser(meta, body, [_Parts(lambda: self.intake)], encoding).parse()


class FieldsFirst(FileUploadHandler):
    """For a request whose sender is named in a field, which must come before its files.

    ``admit`` gets the fields before a byte of any file is kept. It refuses, or gives an intake.
    """

    def __init__(self, admit: Callable[[QueryDict], Intake]) -> None:
        super().__init__()
        self._admit = admit

    def handle_raw_input(
        self, stream: Any, meta: Any, content_length: int, boundary: Any, encoding: Any = None
    ) -> Any:
        def intake() -> Intake:
            fields = parser.fields_so_far()
            admitted = self._admit(fields)
            admitted.reserve(content_length, slack=SLACK + sum(map(len, fields.dict().values())))
            release_connection()
            return admitted

        body: Any = _WholeBody(stream, boundary)
        parser: _Parser = _Parser(meta, body, [_Parts(intake)], encoding)
        return parser.parse()


@contextmanager
def receiving(request: HttpRequest) -> Iterator[Reception]:
    """Let a view take files. Enter this before anything reads the body, the CSRF check included."""
    with ExitStack() as cleanup:
        reception = Reception(request, cleanup)
        request.upload_handlers = [reception]
        yield reception
