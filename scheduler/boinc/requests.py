"""Reading a BOINC client's request to the scheduler."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class FinishedFile:
    """An output that the client has sent. With ``error``, it gave up sending it."""

    name: str
    size: int = 0
    md5: str = ""
    error: str = ""


@dataclass(slots=True)
class Finished:
    """A ``<result>``. ``stderr`` has the client's ``<message>`` and the job's ``<stderr_txt>``."""

    name: str
    state: int
    exit_status: int = 0
    cpu_seconds: float = 0
    elapsed_seconds: float = 0
    peak_memory_bytes: int = 0
    stderr: bytes = b""
    files: list[FinishedFile] = field(default_factory=list)
