"""Installing an app from an archive of its folder."""

import shutil
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from django.utils.translation import gettext as _

from scheduler import phrases
from scheduler.apps import installing
from scheduler.apps.models import AppVersion
from scheduler.errors import Faults, Refusal, TooLarge
from scheduler.files import disk
from scheduler.formats import archives
from scheduler.submitters.models import Submitter

MAX_BYTES = 500 * 10**6
MAX_FILES = 5_000
"""With more, installing would outlast a browser's patience."""


def too_large() -> TooLarge:
    text = _(
        "An uploaded app can have at most %(files)d files and %(size)s. "
        "Install a larger one on the server, with “batchyard-server addapp”."
    )
    return TooLarge("too_large", text, files=MAX_FILES, size=phrases.size(MAX_BYTES))


def install(file: BinaryIO, *, name: str, actor: Submitter) -> AppVersion:
    members = archives.list_members(file, name=name)
    size = sum(member.size for member in members)
    if len(members) > MAX_FILES or size > MAX_BYTES:
        raise too_large()
    top = _top_folder(members)
    disk.require_room(2 * size)  # Unpacked, and then stored.
    with disk.scratch_folder() as scratch:
        for member, content in archives.read_members(file, name=name):
            path = Path(scratch, member.name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            path.chmod(0o700 if member.executable else 0o600)
        try:
            return installing.install(Path(scratch, top), actor=actor)
        except Refusal as refusal:
            raise Faults([_within(Path(scratch), fault) for fault in refusal.faults]) from refusal


def _top_folder(members: list[archives.Member]) -> PurePosixPath:
    """The outermost that holds an app.toml."""
    paths = (PurePosixPath(member.name) for member in members)
    folders = sorted((p.parent for p in paths if p.name == "app.toml"), key=lambda p: len(p.parts))
    if not folders:
        raise Refusal("missing_file", _("The archive has no app.toml. Pack the app's folder."))
    if others := [folder for folder in folders if not folder.is_relative_to(folders[0])]:
        text = _("The archive holds several apps (%(folders)s). Upload one at a time.")
        raise Refusal("invalid", text, folders=", ".join(map(str, [folders[0], *others[:4]])))
    return folders[0]


def _within(scratch: Path, fault: Refusal) -> Refusal:
    """The fault, with its paths as they are in the archive."""
    text = str(fault).replace(f"{scratch.resolve()}/", "").replace(f"{scratch}/", "")
    return Refusal(fault.code, "%(fault)s", field=fault.field, fault=text)
