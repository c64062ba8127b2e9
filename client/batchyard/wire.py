"""What hosts and the server say to each other under ``/dispatch/v1/``.

Both sides ignore fields that they do not know, so a field can be added with a
default and no new version. Times are relative: a host's clock is never trusted.
"""

import re
from enum import StrEnum

from msgspec import Struct

from batchyard.gauges import Load, Sounding
from batchyard.relays import PeerSource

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
MAX_CHECKPOINT_FILES = 1000
"""The most files of one checkpoint. Their size is limited as that of outputs is."""
LIVE_LOG_BYTES = 1024 * 1024
"""The most log of running attempts that one request carries."""
MAX_HOLDINGS = 200
"""The most datasets, environments and the like that a host says it has."""
DATASET = "dataset"
"""In `Machine.keeps`."""
INPUT = "input"
"""In `Machine.keeps`, of a host whose holdings include the big files in its cache."""
STAGE = "stage"
"""In `Machine.keeps`, of a host that can run a stage of a pipeline."""

CUT_NOTICE = re.compile(rb"\[The first (\d[\d,]{0,25}) bytes of this log were cut\.\]\n")


def cut_notice(count: int) -> bytes:
    """The first line of a log of which only the end was kept."""
    return f"[The first {count:,} bytes of this log were cut.]\n".encode()


class RunnerName(StrEnum):
    PLAIN = "plain"
    SANDBOX = "sandbox"
    PODMAN = "podman"
    APPTAINER = "apptainer"
    QEMU = "qemu"


def runners_for(image: str, vm: str) -> tuple[RunnerName, ...]:
    """Those of which a job needs one, best first. With none, any host can run it."""
    if vm:
        return (RunnerName.QEMU,)
    if image.lower().endswith(".sif"):
        return (RunnerName.APPTAINER,)
    return (RunnerName.PODMAN, RunnerName.APPTAINER) if image else ()


class Machine(Struct):
    """What a host offers. Sent to enrol, and again whenever the agent starts or it changes.

    A ``disk_bytes`` of 0 is unknown. ``app_names`` are its owner's choice, and none means all.
    It ``keeps`` some kinds of thing for many jobs, such as "dataset", in up to ``cache_bytes``.
    """

    name: str
    platform: str
    cpus: int
    memory_bytes: int
    allow_scripts: bool = False
    attributes: dict[str, str | bool | int | float] = {}
    agent_version: str = ""
    disk_bytes: int = 0
    gpus: int = 0
    runners: list[str] = []
    allow_network: bool = True
    app_names: list[str] = []
    keeps: list[str] = []
    cache_bytes: int = 0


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


class Limits(Struct):
    """The host ends an attempt that passes one of these. A zero sets no limit.

    Time for which the host has suspended the job does not count.
    """

    seconds: float = 0
    memory_bytes: int = 0
    disk_bytes: int = 0


class Resuming(Struct):
    """Of a resumable job. ``patterns`` name its checkpoint files, as ``outputs`` name outputs.

    The host saves them ``every_seconds``, and when it evicts the job or its time is up.
    ``files`` are the last that were saved, and go into the job's folder, over its inputs.
    """

    patterns: list[str]
    every_seconds: float
    files: list[InputFile] = []


class Framing(StrEnum):
    """How a stream divides into items. They reach the next stage byte for byte."""

    LINES = "lines"
    SIZED = "sized"  # Each begins with the length of the rest, in four bytes, highest first.
    FIXED = "fixed"  # Each has `Port.item_bytes`.


class Port(Struct, frozen=True):
    """One stream of a stage, and the numbers of the edges that it feeds, or that merge into it.

    ``pipe`` names a pipe in the job's folder, or is empty for the standard stream.
    A port that ``deals`` gives each item to its next edge in turn, and not to all of them.
    """

    pipe: str
    edges: tuple[int, ...]
    framing: Framing = Framing.LINES
    item_bytes: int = 0
    deals: bool = False


class Part(Struct):
    """What makes an assignment a stage. One with no ``inlets`` is a source.

    A ``live`` source cannot give an item twice, so its host keeps those that are not yet saved.
    """

    inlets: list[Port] = []
    outlets: list[Port] = []
    live: bool = False


class Assignment(Struct):
    """One attempt to run. ``outputs`` are names, globs, or folders ending in a slash.

    Past its deadline it may go on, but the job may also be given to another host.
    An ``urgent`` attempt is to be run, and reported, at once.
    It may succeed without those of its outputs that are ``optional``.
    ``own_command`` marks a submitter's script. An older server does not say, so any may be one.
    ``image`` names a container image: one of ``files``, or else one in a registry.
    ``vm`` names the one of ``files`` that is the disk of a virtual machine.
    Each of ``datasets`` is a read-only folder's name, with the file that `listings` describes.
    ``environment`` is the digest of one that a host builds, as `blueprints` describes.
    The process of a ``warm`` one may be kept, to serve later jobs of its batch.
    One with a ``part`` is a stage of a pipeline, as `stages` describes.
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
    disk_bytes: int = 0
    gpus: int = 0
    own_command: bool | None = None
    network: bool = False
    image: str = ""
    vm: str = ""
    limits: Limits | None = None
    resuming: Resuming | None = None
    datasets: list[InputFile] = []
    environment: str = ""
    warm: bool = False
    part: Part | None = None


class FileKind(StrEnum):
    OUTPUT = "output"
    STDOUT = "stdout"
    STDERR = "stderr"
    CHECKPOINT = "checkpoint"


class OutputFile(Struct):
    """An output or a log (whose name is empty). Without ``data`` it was PUT beforehand."""

    kind: FileKind
    name: str
    sha256: str
    size: int
    executable: bool = False
    data: bytes | None = None


class Checkpoint(Struct):
    """Sent to ``checkpoint/``: all of a running attempt's checkpoint files, to replace the last.

    As in a report, a file without ``data`` was PUT beforehand.
    """

    files: list[OutputFile]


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
    OVER_TIME = "over_time"  # These three only of an attempt with `Limits`.
    OVER_MEMORY = "over_memory"
    OVER_DISK = "over_disk"
    KERNEL_PANIC = "kernel_panic"  # In its virtual machine.
    BAD_ITEMS = "bad_items"  # Of a stage. The detail is a whole sentence.


class Report(Struct):
    """The end of an attempt. A negative ``exit_code`` is the signal that killed it.

    A resumable one that is interrupted or over time has its checkpoint among its ``files``.
    Of its ``elapsed_seconds``, ``load_seconds`` went into starting a warm worker.
    """

    attempt: str
    outcome: Outcome
    exit_code: int | None = None
    elapsed_seconds: float = 0
    detail: str = ""
    files: list[OutputFile] = []
    peak_memory_bytes: int | None = None
    peak_disk_bytes: int | None = None
    load_seconds: float = 0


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


class Peer(Struct):
    """Where a host listens for other hosts. `grants` explains the ``key`` and the ``clock``."""

    ip: str
    port: int
    key: str
    clock: float


# The codes of `SyncRequest.trouble`.
DISK_FULL = "disk_full"
IN_USE = "in_use"
ON_BATTERY = "on_battery"
OFF_HOURS = "off_hours"
DRAINING = "draining"
LEFT = "left"  # The agent's last word, when it has drained, or its time is up.


class SyncRequest(Struct):
    """Report what ended and ask for more. Repeating a request is harmless.

    The reply fills what is free, then adds up to ``ahead`` attempts to queue. A live attempt that
    is neither held nor reported is sent again, since the reply that carried it must have been lost.
    A host that can run a job for only ``seconds_left`` gets those that are shorter, or resumable.
    ``trouble`` says why the host asks for no work. A code that the server does not know is ignored.
    ``holdings`` are the digests of all that it keeps ready for jobs, and come when they change.
    ``warm`` are the batches for which it has kept an idle worker for a while.
    A host that listens for other hosts has ``peer`` in every request.
    `gauges` describes ``load`` and ``soundings``.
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
    free_disk_bytes: int | None = None
    free_gpus: int = 0
    seconds_left: float | None = None
    holdings: list[str] | None = None
    warm: list[int] = []
    peer: Peer | None = None
    load: Load | None = None
    soundings: list[Sounding] = []


class SyncReply(Struct):
    """Each report is ``accepted``, ``refused`` for good, or ``incomplete``.

    The host forgets the first two kinds. For the third it PUTs the files that
    were not inline, and reports again. It kills and forgets attempts in ``stop``.
    ``deadlines`` has the seconds left to each held attempt that has been given more time.
    Those in ``hand_back`` are to be reported as returned, unless they have started by now.
    Those in ``evict`` are to be stopped, and reported as interrupted with their checkpoints.
    ``logs`` may be sent once a reply has ``takes_logs``. Somebody is reading those of ``followed``.
    The idle workers of the batches in ``cool`` are to be ended.
    Once a reply has ``relays``, a host may ask for a place in one: see `batchyard.relays`.
    ``broadcasts`` changes when there is a new one: see `batchyard.broadcasts`.
    The host is to measure its bandwidth from the peers in ``sound``: see `batchyard.gauges`.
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
    evict: list[str] = []
    cool: list[int] = []
    relays: bool = False
    broadcasts: int = 0
    sound: list[PeerSource] = []


class DemandRequest(Struct):
    """Sent to ``demand/`` with an enrolment token: a host that could be started, for so long."""

    version: int
    machine: Machine
    seconds: float | None = None


class Demand(Struct):
    """The waiting jobs that such a host could run, and how many such hosts they would fill."""

    jobs: int
    hosts: int


class News(Struct):
    """The answer of ``wait/``. A ``news`` that differs from the last reply's means: sync now.

    A server with no room for another waiter answers at once, with ``pause_seconds``.
    """

    news: int
    pause_seconds: float = 0
