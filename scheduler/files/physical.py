"""Files that a submitter keeps under names of their own, which BOINC calls physical names.

Each is a finished upload, so it is charged, listed, deleted and swept as any other.
"""

import re
from collections.abc import Collection, Mapping
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from scheduler.database.sets import chunked
from scheduler.errors import Conflict, Refusal
from scheduler.files import inputs
from scheduler.files.intake import Intake
from scheduler.files.models import InputFile, Upload
from scheduler.files.staging import Staged
from scheduler.phrases import gettext as _
from scheduler.submitters import quota
from scheduler.submitters.models import Submitter

_NAME = re.compile(r"[A-Za-z0-9_. -]{1,255}")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name) or ".." in name or name == ".":
        text = _(
            "“%(name)s” cannot name a file. Use up to 255 letters, digits, blanks, “_”, “-” "
            "and single dots."
        )
        raise Refusal("bad_filename", text, name=name[:100])
    return name


def _named(submitter: Submitter, names: Collection[str]) -> QuerySet[Upload]:
    return Upload.objects.filter(submitter=submitter, physical=True, name__in=names)


def hashes(submitter: Submitter, names: Collection[str]) -> dict[str, str]:
    """The SHA-256 of each of these names that the submitter has."""
    found: dict[str, str] = {}
    for chunk in chunked(names):
        found.update(_named(submitter, chunk).values_list("name", "file__sha256"))
    return found


def renew(submitter: Submitter, names: Collection[str], until: datetime) -> dict[str, str]:
    """Keep the files at least until then, and return their `hashes`."""
    for chunk in chunked(names):
        with transaction.atomic():
            quota.lock(submitter.pk)  # Or the sweep might end one that it has just found expired.
            _named(submitter, chunk).filter(expires_at__lt=until).update(expires_at=until)
    return hashes(submitter, names)


def store(intake: Intake, files: Collection[tuple[str, Staged]], until: datetime) -> None:
    """Keep staged files under their names. A name always means the same content."""
    known = renew(intake.submitter, [name for name, _staged in files], until)
    new = {name: staged for name, staged in files if name not in known}
    _require_same(files, known | {name: staged.sha256 for name, staged in new.items()})
    for chunk in chunked(new.items()):
        # Big files reach the store before the lock is taken.
        contents = {staged.sha256: staged.store() for _name, staged in chunk}
        with transaction.atomic():
            _store_chunk(intake, chunk, contents, until)


def _require_same(files: Collection[tuple[str, Staged]], known: Mapping[str, str]) -> None:
    for name, staged in files:
        if known.get(name, staged.sha256) != staged.sha256:
            text = _("You have a different file called “%(name)s” already. Use another name.")
            raise Conflict("duplicate_name", text, name=name)


def _store_chunk(
    intake: Intake,
    files: list[tuple[str, Staged]],
    contents: Mapping[str, Mapping[str, object]],
    until: datetime,
) -> None:
    owner = intake.submitter
    ledger = quota.lock(owner.pk)
    raced = hashes(owner, [name for name, _staged in files])
    _require_same(files, raced)
    stored = inputs.sizes(owner.pk, contents)
    new = [InputFile(submitter=owner, **c) for h, c in contents.items() if h not in stored]
    intake.charge(ledger, sum(file.size for file in new))
    InputFile.objects.bulk_create(new)
    ids = dict(inputs.of(owner.pk, contents).values_list("sha256", "pk"))
    shared = {"submitter": owner, "physical": True, "expires_at": until}
    Upload.objects.bulk_create(
        Upload(name=name, length=staged.size, file_id=ids[staged.sha256], **shared)
        for name, staged in files
        if name not in raced
    )
