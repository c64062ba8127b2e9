"""The rules for names that become paths, worded for people."""

from collections.abc import Iterable, Iterator

from django.utils.translation import gettext_noop

from batchyard import names
from scheduler.errors import Refusal
from scheduler.files.refs import FileRef
from scheduler.phrases import gettext as _

_TEXTS = {
    names.Fault.EMPTY: gettext_noop(
        "The name “%(name)s” is empty or has an empty part. Give it a name."
    ),
    names.Fault.ESCAPES: gettext_noop(
        "The name “%(name)s” climbs out of its folder. Use a name without “..” or a leading “/”."
    ),
    names.Fault.CHARACTER: gettext_noop(
        "The name “%(name)s” has a backslash or a control character in it. Rename it."
    ),
    names.Fault.TOO_LONG: gettext_noop(
        "The name “%(name)s…” is too long. Keep each part to 255 bytes, and the path to 1,000."
    ),
    names.Fault.TOO_DEEP: gettext_noop(
        "The name “%(name)s” is more than 32 folders deep. Flatten it."
    ),
}


def check_path(name: str) -> str:
    """Return ``name`` if it stays inside a folder on every system."""
    if fault := names.path_fault(name):
        shown = "".join(c if c.isprintable() else "\ufffd" for c in name[:200])
        raise Refusal("bad_name", _(_TEXTS[fault]), name=shown)
    return name


def check_output(pattern: str) -> str:
    """Return an output's name, glob or folder, without any leading ``./``."""
    pattern = pattern.removeprefix("./")
    check_path(pattern.removesuffix("/"))
    return pattern


def folders_of(name: str) -> Iterator[str]:
    """The folders that a path lies in, innermost first."""
    while "/" in name:
        name = name.rpartition("/")[0]
        yield name


class Layout:
    """The files of one folder, in which no two may claim the same place."""

    def __init__(self, files: Iterable[FileRef] = (), beneath: "Layout | None" = None) -> None:
        self._beneath = beneath
        self._places: dict[str, str] = {}  # A file's hash, or "/" for a folder.
        for file in files:
            self._claim(file.name, file.sha256)
            for folder in folders_of(file.name):
                self._claim(folder, "/")

    def with_files(self, files: Iterable[FileRef]) -> "Layout":
        return Layout(files, self)

    def __contains__(self, name: str) -> bool:
        return self._occupant(name) is not None

    def _occupant(self, name: str) -> str | None:
        found = self._places.get(name)
        return self._beneath._occupant(name) if found is None and self._beneath else found

    def _claim(self, name: str, occupant: str) -> None:
        if self._occupant(name) not in (None, occupant):
            text = _(
                "Two different files would be called “%(name)s” in a job's folder. Rename one."
            )
            raise Refusal("duplicate_name", text, field="files", name=name)
        self._places[name] = occupant
