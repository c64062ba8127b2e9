"""The list of a dataset's files. Its SHA-256 names the version, on the server and on any host.

So the same folder must give the same bytes, in every release.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

NAME_PATTERN = r"\w[\w.-]{0,59}"
"""Of a dataset, which is also the name of its folder in a job's."""
MAX_FILES = 200_000


class Listed(NamedTuple):
    name: str
    sha256: str
    size: int
    executable: bool


def encode(files: Iterable[Listed]) -> bytes:
    return msgspec.json.encode(sorted(files))


def decode(listing: bytes) -> list[Listed]:
    return msgspec.json.decode(listing, type=list[Listed])
