"""One attempt on this host, and the folder that lets it outlast the agent.

The folder alone says how far an attempt got: it exists once the attempt is
assigned, has ``stdout`` once the job has started, and ``report.json`` once it has ended.
A resumable job has one earlier, with the checkpoint to report if it gets no further.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from batchyard.agent.environments.ready import Environment
from batchyard.agent.gpus import Gpu
from batchyard.agent.running import Running
from batchyard.agent.workdir import remove_tree, write_atomically
from batchyard.wire import Assignment, FileKind, Outcome, OutputFile, Report

# A result that took less than this to compute is cheaper to risk than to flush to disk.
_WORTH_FLUSHING_SECONDS = 5
_JOB, _TMP, _REPORT = "job", "tmp", "report.json"
LOGS = (FileKind.STDOUT, FileKind.STDERR)
OVERLAY = "overlay.qcow2"
"""In an attempt's folder: what its virtual machine has written to its disk."""


@dataclass(eq=False)
class Attempt:
    id: str
    folder: Path
    started: bool = False
    started_at: float = 0
    process: Running | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)
    ending: Outcome | None = None
    """Why the agent is cutting it short."""
    frozen_at: float | None = None
    frozen_seconds: float = 0
    resumable: bool = False
    at_server: Collection[tuple[str, str]] = ()
    """The name and hash of each file of the server's checkpoint."""
    times_sent: int = 0
    urgent: bool = False
    worker: "Attempt | None" = None
    """The folders of the warm worker that serves it."""
    load_seconds: float = 0
    moved_bytes: Counter[FileKind] = field(default_factory=Counter)
    """How much of each log came before its file, which a stage begins anew at each save."""

    def __post_init__(self) -> None:
        self.job_folder, self.tmp_folder = self.folder / _JOB, self.folder / _TMP
        self._logs = {kind: self.folder / kind.value for kind in LOGS}

    @property
    def snapshot_folder(self) -> Path:
        return self.folder / "checkpoint"

    def run_seconds(self) -> float:
        """For how long the job has run, without the time for which it was frozen."""
        return (self.frozen_at or time.monotonic()) - self.started_at - self.frozen_seconds

    def log(self, kind: FileKind) -> Path:
        return self._logs[kind]

    def path_of(self, file: OutputFile) -> Path:
        if file.kind is FileKind.CHECKPOINT:
            return self.snapshot_folder / file.sha256
        return self.job_folder / file.name if file.kind is FileKind.OUTPUT else self.log(file.kind)

    def save(self, report: Report) -> None:
        durable = report.elapsed_seconds >= _WORTH_FLUSHING_SECONDS
        if durable:
            for file in report.files:
                if file.data is None:
                    with self.path_of(file).open("rb") as stream:
                        os.fsync(stream.fileno())
        write_atomically(self.folder / _REPORT, msgspec.json.encode(report), durable=durable)

    def recover(self) -> Report:
        """What to report of an attempt that an earlier agent left behind."""
        self.started = self.log(FileKind.STDOUT).exists()
        try:
            return msgspec.json.decode((self.folder / _REPORT).read_bytes(), type=Report)
        except (OSError, msgspec.DecodeError):
            return self.cut_short()

    def remove(self) -> None:
        """Taking away what is usually there costs a tenth of the calls of a search for it."""
        with suppress(OSError):
            folder = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                for name in (_JOB, _TMP):
                    os.rmdir(name, dir_fd=folder)
                for name in (FileKind.STDERR, FileKind.STDOUT, _REPORT):
                    os.unlink(name, dir_fd=folder)
            finally:
                os.close(folder)
            return self.folder.rmdir()
        return remove_tree(self.folder)

    def cut_short(self) -> Report:
        return Report(self.id, Outcome.INTERRUPTED if self.started else Outcome.RETURNED)


@dataclass(eq=False)
class Task:
    """An attempt that has yet to run, with the small inputs that came along."""

    attempt: Attempt
    assignment: Assignment
    contents: dict[str, bytes]
    received: float
    taken: float = 0
    gpus: tuple[Gpu, ...] = ()
    datasets: dict[str, Path] = field(default_factory=dict)
    """Where each is on this host, by its name in the job's folder."""
    environment: Environment | None = None
    in_place: Collection[str] = ()
    """The inputs that its warm worker has already."""
    held: ExitStack = field(default_factory=ExitStack)
    """What must stay for as long as its process does, which may be longer than the job."""
