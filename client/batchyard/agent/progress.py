"""How far a job says that it has got, in the file named by ``$BATCHYARD_PROGRESS``."""

import os
from contextlib import suppress
from pathlib import Path

FILE_NAME = "progress"
ISOLATED_NAME = ".batchyard-progress"
"""In the temporary folder of a job that cannot reach its attempt's."""
_TAIL_BYTES = 64


def read(attempt_folder: Path) -> float | None:
    """The file's last word, so that a job may overwrite or append. None unless it is 0 to 1."""
    isolated = attempt_folder / "tmp" / ISOLATED_NAME
    try:
        fraction = float(last_word(isolated if isolated.exists() else attempt_folder / FILE_NAME))
    except (OSError, ValueError):
        return None
    return fraction if 0 <= fraction <= 1 else None


def forget(attempt_folder: Path) -> None:
    for path in (attempt_folder / "tmp" / ISOLATED_NAME, attempt_folder / FILE_NAME):
        with suppress(OSError):
            path.unlink()


def last_word(path: Path) -> bytes:
    # The job may have put anything there: a pipe must not block, nor a link lead elsewhere.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        start = max(os.fstat(descriptor).st_size - _TAIL_BYTES, 0)
        words = os.pread(descriptor, _TAIL_BYTES, start).split()
    finally:
        os.close(descriptor)
    whole_words = words[1:] if start else words
    return whole_words[-1] if whole_words else b""
