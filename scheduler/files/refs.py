from msgspec import Struct


class FileRef(Struct, array_like=True, frozen=True):
    """Stored content under the name that it has in a job's folder."""

    name: str
    sha256: str
    size: int
    executable: bool = False
