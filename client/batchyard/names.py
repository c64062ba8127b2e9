"""Which names are safe as paths on a host, in a zip and on a submitter's laptop."""

import re
import unicodedata
from enum import Enum, auto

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

_FORBIDDEN = re.compile(r"[\x00-\x1f\x7f\\\ud800-\udfff]")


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


def folded(name: str) -> str:
    """The form under which macOS or Windows would take two names for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")
