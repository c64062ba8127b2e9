"""Which names are safe as paths on a host, in a zip and on a submitter's laptop."""

import re
import unicodedata
from collections.abc import Sequence
from enum import Enum, auto
from fnmatch import fnmatchcase

MAX_PATH_BYTES = 1000
MAX_PART_BYTES = 255
MAX_DEPTH = 32

LOG_NAMES = {"stdout": "stdout.txt", "stderr": "stderr.txt"}
"""What a job's logs are called beside its outputs, by kind."""
RESULTS_TABLE = "results.csv"
MANIFEST = "manifest.csv"
FETCH_MARKER = ".batchyard-batch.json"
RESERVED_NAMES = (RESULTS_TABLE, MANIFEST, FETCH_MARKER)
"""The files that lie beside the jobs' folders, so that no job can have their names."""
MAP_ITEMS, MAP_SHARED, MAP_RESULTS = "items.json", "shared.json", "results.json"
"""What a task of a map finds in its folder, and what it leaves there."""

_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")
_SHA256 = re.compile(r"[0-9a-f]{64}")


class Fault(Enum):
    EMPTY = auto()
    ESCAPES = auto()
    CHARACTER = auto()
    TOO_LONG = auto()
    TOO_DEEP = auto()


def path_fault(name: str) -> Fault | None:
    """Say what keeps ``name`` from being a plain path below a folder, if anything."""
    parts = name.split("/")
    if name.startswith("/") or ".." in parts or re.match(r"[A-Za-z]:/", name):
        return Fault.ESCAPES
    if "" in parts or "." in parts:
        return Fault.EMPTY
    if _FORBIDDEN.search(name):
        return Fault.CHARACTER
    if len(name.encode()) > MAX_PATH_BYTES or any(len(p.encode()) > MAX_PART_BYTES for p in parts):
        return Fault.TOO_LONG
    return Fault.TOO_DEEP if len(parts) > MAX_DEPTH else None


def is_sha256(name: str) -> bool:
    """Whether it is a digest and nothing else, and so safe as the name of what is kept by one."""
    return bool(_SHA256.fullmatch(name))


def folded(name: str) -> str:
    """The form under which macOS or Windows would take two names for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def matches(name: str, glob: str) -> bool:
    # "a[1].txt" is more likely a name than a pattern.
    return name == glob or _match_parts(name.split("/"), glob.split("/"))


def _match_parts(parts: Sequence[str], glob: Sequence[str]) -> bool:
    """Whether the glob matches the path, or a folder that holds it."""
    if not glob:
        return True
    if not parts or not glob[0]:  # An empty last part is a trailing slash: folders only.
        return bool(parts)
    if glob[0] == "**":
        return _match_parts(parts, glob[1:]) or _match_parts(parts[1:], glob)
    return fnmatchcase(parts[0], glob[0]) and _match_parts(parts[1:], glob[1:])


def is_image_file(image: str) -> bool:
    """Whether a container image is one of a job's files, and not a name in a registry.

    The suffix alone says so. Else a submitter's file could stand in for the image of an app.
    """
    return image.lower().endswith((".sif", ".tar", ".tar.gz", ".tgz"))
