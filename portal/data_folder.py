"""The folder that holds a site's state."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path


def prepare(folder: Path) -> Path:
    """Create the folder, readable by its owner alone, and return its absolute path."""
    folder = folder.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("files", "incoming", "queue"):
            (folder / name).mkdir(exist_ok=True)
    except OSError as error:
        raise SystemExit(
            f"The data folder {folder} cannot be used: {error.strerror}. "
            "Set BATCHYARD_DATA to a folder that you can write to."
        ) from error
    return folder


def secret(path: Path) -> str:
    """Read a secret, making it on first use. Processes that race all get the same one."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            with contextlib.suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def replace_secret(path: Path, value: str) -> None:
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(value)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
