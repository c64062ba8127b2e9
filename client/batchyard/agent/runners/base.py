"""What a runner is, and what it is given to run."""

import os
import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from batchyard.agent import guardian
from batchyard.agent.attempt import Attempt, Task
from batchyard.agent.errors import Failed
from batchyard.agent.running import Running
from batchyard.wire import Assignment, FileKind, InputFile, Outcome, RunnerName

Ending = tuple[int, int | None]
"""A job's exit code, which is negative for a signal, and its peak memory."""

_TRIAL_SECONDS = 30


class Unusable(Exception):
    """A program that a runner needs has failed. The message is its last word."""


class Runner(ABC):
    name: ClassVar[RunnerName]
    program: ClassVar[str]
    keeps_warm = True
    """Whether a job shares the host's named pipes, and writes straight to its logs."""

    @abstractmethod
    def check(self, scratch: Path) -> None:
        """Run something small as a job would be run, or raise `Unusable`."""

    @abstractmethod
    def may_link(self, file: InputFile) -> bool:
        """Whether this input may be a hard link to the cache's copy."""

    @abstractmethod
    def run(self, job: "Job") -> Ending:
        """Run the job to its end, or raise `Failed`."""


@dataclass
class Job:
    """A task that is laid out in its folder. All its processes are to bear the ``marker``."""

    task: Task
    marker: str
    tell_guardian: Callable[[str], None]

    @property
    def attempt(self) -> Attempt:
        return self.task.attempt

    @property
    def assignment(self) -> Assignment:
        return self.task.assignment

    @property
    def agents_marker(self) -> str:
        """For a process that serves several jobs, and is to end only with the agent."""
        return f"{self.marker.rpartition(':')[0]}:agent"

    @property
    def command(self) -> list[str]:
        command, program = self.assignment.command, own_program(self.assignment)
        return [f"./{program}", *command[1:]] if program else command

    @property
    def may_be_linked(self) -> list[InputFile]:
        """The inputs that may be links to the cache's copies."""
        return self.assignment.files

    @property
    def is_piped(self) -> bool:
        """Whether the agent is at the other end of its streams, which nothing should buffer."""
        return False

    @property
    def stdin(self) -> int:
        return subprocess.DEVNULL

    def variables(self, *, private: str, progress: str) -> dict[str, str]:
        """Those that a job has under every runner."""
        assignment = self.assignment
        # Unbuffered, Python drops the rest of a write to a full pipe if it is frozen meanwhile.
        prints_items = assignment.part and not all(port.pipe for port in assignment.part.outlets)
        return {
            "HOME": private,
            "TMPDIR": private,
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "" if prints_items else "1",
            "BATCHYARD_BATCH": str(assignment.batch),
            "BATCHYARD_JOB": assignment.job,
            "BATCHYARD_CPUS": str(assignment.cpus),
            "BATCHYARD_PROGRESS": progress,
            "OMP_NUM_THREADS": str(assignment.cpus),
            guardian.MARKER_VARIABLE: self.marker,
        }

    @contextmanager
    def new_log(self, kind: FileKind) -> Iterator[int]:
        """For appending, since a job that writes to /dev/stderr opens the file a second time."""
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
        descriptor = os.open(self.attempt.log(kind), flags, 0o666)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    @contextmanager
    def running(self, leader: int, handle: Running, clean_up: Sequence[str] = ()) -> Iterator[None]:
        """While the job runs. If the agent dies meanwhile, the command ``clean_up`` is run."""
        attempt = self.attempt
        attempt.process = handle
        try:
            self.tell_guardian(guardian.started(self.marker, leader, clean_up))
            if attempt.cancelled.is_set():  # Cancelled before there was a process to kill.
                handle.kill()
            yield
        finally:
            attempt.process = None
            guardian.kill_group(leader)
            self.tell_guardian(guardian.ended(self.marker))

    def stop_if_cancelled(self) -> None:
        if self.attempt.cancelled.is_set():
            raise Failed(Outcome.INTERRUPTED, "")

    def prepare_with(self, command: Sequence[str | Path], env: dict[str, str] | None = None) -> str:
        """As `call`, for a slow step that must end with the attempt or with the agent."""
        marker = f"{self.marker}:preparing"
        with _start(command, env) as process:
            try:
                self.tell_guardian(guardian.started(marker, process.pid))
                while True:
                    self.stop_if_cancelled()
                    with suppress(subprocess.TimeoutExpired):
                        return _output_of(process, 0.2)
            finally:
                guardian.kill_group(process.pid)
                self.tell_guardian(guardian.ended(marker))


def own_program(assignment: Assignment) -> str | None:
    """The name of the job's file that its command runs, if it runs one."""
    name = assignment.command[0].removeprefix("./")
    return name if any(file.name == name for file in assignment.files) else None


def search_path() -> list[str]:
    """The agent's PATH. A relative entry would be looked up in the job's folder."""
    return [path for path in os.get_exec_path() if path.startswith("/")] or ["/bin", "/usr/bin"]


def call(command: Sequence[str | Path], env: dict[str, str] | None = None, expect: int = 0) -> str:
    """What a quick command prints, or `Unusable`."""
    with _start(command, env) as process:
        try:
            return _output_of(process, _TRIAL_SECONDS, expect)
        except subprocess.TimeoutExpired:
            guardian.kill_group(process.pid)
            raise Unusable(f"{command[0]} did not answer in {_TRIAL_SECONDS} seconds") from None


def last_line(text: str) -> str:
    return re.sub(r"\s+", " ", text.strip().rpartition("\n")[2])


def _start(command: Sequence[str | Path], env: dict[str, str] | None) -> subprocess.Popen[str]:
    return subprocess.Popen(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    )


def _output_of(process: subprocess.Popen[str], seconds: float, expect: int = 0) -> str:
    printed, complaint = process.communicate(timeout=seconds)
    if process.returncode != expect:
        raise Unusable(last_line(complaint) or f"it ended with code {process.returncode}")
    return printed
