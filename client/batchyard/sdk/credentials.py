"""Which server to talk to, and with what token."""

import json
import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs

from batchyard.sdk.errors import BatchyardError, explaining_file_errors


@dataclass(frozen=True)
class Credentials:
    url: str
    token: str = field(repr=False)


def resolve(url: str | None, token: str | None) -> Credentials:
    """Arguments first, then the environment, then what ``batchyard login`` saved."""
    url = url or os.environ.get("BATCHYARD_URL")
    token = token or os.environ.get("BATCHYARD_TOKEN")
    saved = None if url and token else _load()
    url = url or (saved.url if saved else None)
    if not url:
        raise BatchyardError(
            "not_logged_in",
            "No server is set. Run `batchyard login URL`, or set BATCHYARD_URL and "
            "BATCHYARD_TOKEN.",
        )
    url = server_url(url)
    if not token and saved and saved.url == url:
        token = saved.token
    if not token:
        raise BatchyardError(
            "not_logged_in",
            f"There is no token for {url}. Run `batchyard login {url}`, or set BATCHYARD_TOKEN.",
        )
    return Credentials(url, _plain_token(token))


def server_url(typed: str) -> str:
    """The portal's address in one spelling, whether or not ``/api/v1/`` was typed."""
    try:
        parts = urlsplit(typed.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise BatchyardError(
            "bad_url",
            f"“{typed}” is not a server's address. Write it like https://batchyard.example.org.",
        )
    path = parts.path.rstrip("/").removesuffix("/api/v1")
    return f"{parts.scheme}://{parts.netloc}{path}"


def _plain_token(typed: str) -> str:
    if not re.fullmatch(r"[!-~]+", typed.strip()):
        raise BatchyardError(
            "bad_token", "That is not a token. Copy one from the portal's API tokens page."
        )
    return typed.strip()


def saved_path() -> Path:
    return platformdirs.user_config_path("batchyard", appauthor=False) / "login.json"


@explaining_file_errors()
def save(credentials: Credentials) -> None:
    path = saved_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    # A temporary file is born with mode 0600, so the token is never readable by others.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        json.dump({"url": credentials.url, "token": credentials.token}, draft)
    Path(draft.name).replace(path)


def _load() -> Credentials | None:
    try:
        saved = json.loads(saved_path().read_bytes())
        return Credentials(str(saved["url"]), str(saved["token"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None  # Logging in again mends a damaged file as well as a missing one.
