"""Finding the bytes of the files that a submission names."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any

from django.utils.translation import gettext as _

from scheduler.batches.again import Earlier
from scheduler.errors import Refusal
from scheduler.files import inputs
from scheduler.files.intake import Intake
from scheduler.files.models import InputFile, Upload
from scheduler.files.names import check_path
from scheduler.files.refs import FileRef
from scheduler.files.staging import Staged

Given = dict[str, Any]


def _named_in(spec: Given) -> Iterator[Given]:
    yield from spec.get("files", [])
    yield from spec.get("each", [])
    yield from [spec["table"]] if "table" in spec else []
    for job in spec.get("jobs", []):
        yield from job.get("files", [])


class Supply:
    """A submission's files: stored already, come with the request, lent, or missing.

    Only an earlier batch that the submitter can read lends files, and only those in its recipe.
    """

    def __init__(self, intake: Intake, spec: Given, earlier: Earlier | None = None) -> None:
        self.intake = intake
        self.submitter = intake.submitter
        self.uploads: list[Upload] = []
        self.sizes: dict[str, int] = {}
        self.missing: dict[str, str] = {}  # A name for each hash.
        self.lender_id = earlier.batch.submitter_id if earlier else intake.submitter.pk
        self._lent = earlier.lendable() if earlier else {}

        named = list(_named_in(spec))
        for given in named:
            given["sha256"] = self._identify(given)
        self._stored = inputs.sizes(self.submitter.pk, {given["sha256"] for given in named})
        for given in named:
            self._locate(given)

    def _identify(self, given: Given) -> str:
        if "content" in given:
            return self.intake.add([given["content"].encode()]).sha256
        if "upload" in given:
            return self._uploaded(given)
        return given["sha256"].lower()

    def _uploaded(self, given: Given) -> str:
        finished = Upload.objects.filter(submitter=self.submitter).exclude(file=None)
        try:
            key = uuid.UUID(given["upload"].rstrip("/").rpartition("/")[2])
            upload = finished.select_related("file").defer("file__data").get(pk=key)
        except (ValueError, Upload.DoesNotExist):
            text = _("The upload of “%(name)s” is unfinished or has expired. Upload it again.")
            raise Refusal("missing_file", text, field="files", name=given["name"]) from None
        assert upload.file
        self.uploads.append(upload)
        return upload.file.sha256

    def _locate(self, given: Given) -> None:
        sha256 = given["sha256"]
        if sha256 in self._stored:
            self.sizes[sha256] = self._stored[sha256]
        elif sha256 in self.intake.files:
            self.sizes[sha256] = self.intake.files[sha256].size
        elif sha256 in self._lent:
            self.sizes[sha256] = self._lent[sha256]
        else:
            self.sizes[sha256] = given.get("size", 0)
            self.missing[sha256] = given["name"]

    def reuse(self, files: Iterable[FileRef]) -> None:
        """Add files of the earlier batch. Its own submitter has them all."""
        sizes = {file.sha256: file.size for file in files}
        self.sizes |= sizes
        self._lent |= sizes
        self.missing = {key: name for key, name in self.missing.items() if key not in sizes}
        is_own = self.lender_id == self.submitter.pk
        self._stored |= sizes if is_own else inputs.sizes(self.submitter.pk, sizes)

    @property
    def new_bytes(self) -> int:
        return sum(size for sha256, size in self.sizes.items() if sha256 not in self._stored)

    def ref(self, given: Given) -> FileRef:
        name, sha256 = check_path(given["name"].removeprefix("./")), given["sha256"]
        return FileRef(name, sha256, self.sizes[sha256], given.get("executable", False))

    def find(self, sha256: str) -> Staged | InputFile | None:
        owner = self.lender_id if sha256 in self._lent else self.submitter.pk
        return self.intake.files.get(sha256) or inputs.of(owner, [sha256]).first()


def missing_file(name: str) -> Refusal:
    text = _("The file “%(name)s” is not on the server and did not come with the request. Send it.")
    return Refusal("missing_file", text, field="files", name=name)
