"""What hosts and the server say to each other under ``/dispatch/v1/``.

Both sides ignore fields that they do not know, so a field can be added with a
default and no new version. Times are relative: a host's clock is never trusted.
"""

import re
from enum import StrEnum

from msgspec import Struct

VERSION = 1

INLINE_BYTES = 16 * 1024
"""Files smaller than this may ride inside a request or a reply."""
INLINE_TOTAL_BYTES = 2 * 1024 * 1024
"""The most file content that one request or reply carries."""
DIRECT_BYTES = 1024 * 1024
"""Files of this size or more may go straight between a host and the site's S3."""
MAX_ATTEMPTS = 500
"""The most attempts that one request reports, or one reply hands out."""
MAX_OUTPUT_FILES = 10_000
"""The most output files of one attempt."""
LIVE_LOG_BYTES = 1024 * 1024
"""The most log of running attempts that one request carries."""

CUT_NOTICE = re.compile(rb"\[The first (\d[\d,]{0,25}) bytes of this log were cut\.\]\n")


def cut_notice(count: int) -> bytes:
    """The first line of a log of which only the end was kept."""
    return f"[The first {count:,} bytes of this log were cut.]\n".encode()


class Machine(Struct):
    """What a host offers. Sent to enrol, and again whenever the agent starts."""

    name: str
    platform: str
    cpus: int
    memory_bytes: int
    allow_scripts: bool = False
    attributes: dict[str, str | bool | int | float] = {}
    agent_version: str = ""


class Enrolment(Struct):
    """Sent to ``enrol/`` with an enrolment token."""

    version: int
    machine: Machine


class Enrolled(Struct):
    """A new host, and the credential that it uses from now on."""

    host: int
    credential: str
    pool: str


class InputFile(Struct):
    """A file to put in the job's folder. Its bytes are in ``contents``, or at ``inputs/``."""

    name: str
    sha256: str
    size: int
    executable: bool = False


class Assignment(Struct):
    """One attempt to run. ``outputs`` are names, globs, or folders ending in a slash.

    Past its deadline it may go on, but the job may also be given to another host.
    An ``urgent`` attempt is to be run, and reported, at once.
    It may succeed without those of its outputs that are ``optional``.
    """

    attempt: str
    batch: int
    job: str
    command: list[str]
    files: list[InputFile]
    outputs: list[str]
    cpus: int
    memory_bytes: int
    max_output_bytes: int
    max_log_bytes: int
    deadline_seconds: float | None = None
    urgent: bool = False
    optional: list[str] = []


class FileKind(StrEnum):
    OUTPUT = "output"
    STDOUT = "stdout"
    STDERR = "stderr"


class OutputFile(Struct):
    """An output or a log (whose name is empty). Without ``data`` it was PUT beforehand."""

    kind: FileKind
    name: str
    sha256: str
    size: int
    executable: bool = False
    data: bytes | None = None


class Step(StrEnum):
    SEND = "send"  # PUT ``size`` bytes from ``start`` to ``url``, with ``headers``. Ask again.
    WAIT = "wait"  # The file is being checked. Ask again.
    DONE = "done"
    PUT = "put"  # Send the whole file to ``outputs/`` instead, which a host always may.


class Transfer(Struct):
    """The answer of ``transfers/``: what to do next about a big output or log.

    ``url`` is signed, and must not be sent the host's credential.
    """

    step: Step
    url: str = ""
    headers: dict[str, str] = {}
    start: int = 0
    size: int = 0


class Outcome(StrEnum):
    """How an attempt ended. ``Report.detail`` holds the name or error concerned."""

    EXITED = "exited"
    NOT_STARTED = "not_started"  # The command cannot run: it does not exist, say.
    OUTPUT_MISSING = "output_missing"
    OUTPUT_TOO_LARGE = "output_too_large"
    TOO_MANY_OUTPUTS = "too_many_outputs"
    BAD_OUTPUT_NAME = "bad_output_name"
    HOST_ERROR = "host_error"  # Not the job's fault: a full disk, a failed download.
    INTERRUPTED = "interrupted"  # The agent stopped while the job ran.
    RETURNED = "returned"  # Handed back before it started.


class Report(Struct):
    """The end of an attempt. A negative ``exit_code`` is the signal that killed it."""

    attempt: str
    outcome: Outcome
    exit_code: int | None = None
    elapsed_seconds: float = 0
    detail: str = ""
    files: list[OutputFile] = []
    peak_memory_bytes: int | None = None


class Held(Struct):
    """An attempt that the host has and is not reporting. ``progress`` runs from 0 to 1."""

    attempt: str
    started: bool = True
    progress: float | None = None


class LogPiece(Struct):
    """What a running attempt has written to a log, from the byte ``start`` on.

    It may overlap the last piece, whose reply was lost, or skip what came too fast to send.
    """

    attempt: str
    kind: FileKind
    start: int
    data: bytes


DISK_FULL = "disk_full"
"""A `SyncRequest.trouble`."""


class SyncRequest(Struct):
    """Report what ended and ask for more. Repeating a request is harmless.

    The reply fills ``free_cpus`` and ``free_memory_bytes``, then adds up to
    ``ahead`` attempts to queue. A live attempt that is neither held nor
    reported is sent again, since the reply that carried it must have been lost.
    ``trouble`` says why the host asks for no work. A code that the server does not know is ignored.
    """

    version: int
    request_id: str
    free_cpus: int = 0
    free_memory_bytes: int = 0
    ahead: int = 0
    held: list[Held] = []
    reports: list[Report] = []
    machine: Machine | None = None
    logs: list[LogPiece] = []
    trouble: str = ""


class SyncReply(Struct):
    """Each report is ``accepted``, ``refused`` for good, or ``incomplete``.

    The host forgets the first two kinds. For the third it PUTs the files that
    were not inline, and reports again. It kills and forgets attempts in ``stop``.
    ``deadlines`` has the seconds left to each held attempt that has been given more time.
    Those in ``hand_back`` are to be reported as returned, unless they have started by now.
    ``logs`` may be sent once a reply has ``takes_logs``. Somebody is reading those of ``followed``.
    """

    accepted: list[str] = []
    refused: list[str] = []
    incomplete: list[str] = []
    stop: list[str] = []
    deadlines: dict[str, float] = {}
    work: list[Assignment] = []
    contents: dict[str, bytes] = {}
    ask_again_seconds: float = 5
    news: int = 0
    hand_back: list[str] = []
    takes_logs: bool = False
    followed: list[str] = []


class News(Struct):
    """The answer of ``wait/``. A ``news`` that differs from the last reply's means: sync now.

    A server with no room for another waiter answers at once, with ``pause_seconds``.
    """

    news: int
    pause_seconds: float = 0
