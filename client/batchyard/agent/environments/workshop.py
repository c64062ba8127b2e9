"""Where the steps of a build run: in the sandbox, with the network, for a bounded time and size."""

import itertools
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from batchyard.agent import guardian
from batchyard.agent.errors import Abandoned
from batchyard.agent.footprint import bytes_on_disk
from batchyard.agent.runners import isolation
from batchyard.agent.runners.base import Job, search_path
from batchyard.agent.runners.family import Family
from batchyard.agent.runners.isolation import Mount
from batchyard.agent.runners.sandbox import Sandbox
from batchyard.agent.workdir import remove_tree
from batchyard.blueprints import BUILD_LOG_CHARACTERS, BUILD_SECONDS
from batchyard.units import format_size

SCRATCH = "scratch"
"""Beside the environment's folder, for whoever made that to remove."""

_LOOK_SECONDS = 5.0
_SCRATCH_FACTOR = 3
"""While it is built, an environment is there packed, unpacked and installed."""
_PRINTED_BYTES = 1024 * 1024


class StepFailed(Exception):
    """The log says why."""


class OverLimit(Exception):
    """The build is too long or too large for this host."""


@dataclass
class Workshop:
    """``folder`` is to hold the environment, which the steps find at ``prefix``."""

    job: Job
    folder: Path
    prefix: str
    size_limit: int
    sandbox: Sandbox | None
    shown: Iterable[Path]
    keep_alive: Callable[[], object]
    _began: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self._scratch = self.folder.with_name(SCRATCH)
        self._inputs, self._tmp = self._scratch / "inputs", self._scratch / "tmp"
        self._log = self._scratch / "log"
        self._looked = self._began
        self._steps = itertools.count()
        for folder in (self._inputs, self._tmp, self.folder):
            folder.mkdir(parents=True)
        self._log.touch()
        self._launcher: list[str] = []
        if self.sandbox:
            mounts = [Mount(self._inputs, isolation.JOB_FOLDER)]
            mounts += [Mount(self._tmp, name, writable=True) for name in isolation.TMP_FOLDERS]
            target = Mount(self.folder, self.prefix, writable=True)
            self._launcher = self.sandbox.for_build(mounts, target, self.shown)

    @property
    def tmp(self) -> str:
        return isolation.TMP_FOLDER if self.sandbox else str(self._tmp)

    @property
    def variables(self) -> dict[str, str]:
        """Those that every step has."""
        private = dict.fromkeys(("HOME", "TMPDIR"), self.tmp)
        return private | {"PATH": os.pathsep.join(search_path()), "LANG": "C.UTF-8"}

    def write(self, name: str, text: str) -> str:
        """Put a file into the folder where the steps start, which they cannot change."""
        (self._inputs / name).write_text(text)
        return name

    def start_afresh(self) -> None:
        """The tools keep what they have downloaded."""
        remove_tree(self.folder)
        self.folder.mkdir()

    def run(self, command: Sequence[str | Path], variables: Mapping[str, str]) -> None:
        with self._log.open("ab") as log:
            self._run(command, variables, log.fileno())

    def ask(self, command: Sequence[str | Path], variables: Mapping[str, str]) -> str:
        """What a step prints."""
        with tempfile.TemporaryFile(dir=self._scratch) as printed:
            self._run(command, variables, printed.fileno())
            return os.pread(printed.fileno(), _PRINTED_BYTES, 0).decode(errors="replace")

    def end_of_log(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - BUILD_LOG_CHARACTERS, 0))
            return log.read(BUILD_LOG_CHARACTERS).decode(errors="replace")

    def size(self) -> int:
        self._check_size(size := bytes_on_disk([self.folder]), self.size_limit)
        return size

    def _run(self, command: Sequence[str | Path], variables: Mapping[str, str], out: int) -> None:
        # The guardian goes on killing what bears a step's marker for a while after its end.
        step = replace(self.job, marker=f"{self.job.marker}:{next(self._steps)}")
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                [*self._launcher, *command],
                cwd=self._inputs,
                env={**variables, **self.variables, guardian.MARKER_VARIABLE: step.marker},
                stdin=log if self.sandbox else subprocess.DEVNULL,  # Its init swaps them.
                stdout=out,
                stderr=log,
                start_new_session=True,
            )
        family = Family(process.pid, step.marker)
        try:
            with step.running(process.pid, family):
                self._wait_for(process)
        finally:
            family.kill()
            process.wait()
        if self.job.attempt.cancelled.is_set():
            raise Abandoned
        if isolation.as_signal(process.returncode) == -signal.SIGKILL:
            raise OverLimit("The build was killed. This host may have run out of memory.")
        if process.returncode:
            raise StepFailed

    def _wait_for(self, process: subprocess.Popen[bytes]) -> None:
        while True:
            try:
                process.wait(max(self._looked + _LOOK_SECONDS - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                self._look()
            else:
                return

    def _look(self) -> None:
        if time.monotonic() - self._began > BUILD_SECONDS:
            raise OverLimit(f"The build was stopped after {BUILD_SECONDS // 60} minutes.")
        self._check_size(bytes_on_disk([self.folder.parent]), self.size_limit * _SCRATCH_FACTOR)
        self.keep_alive()
        self._looked = time.monotonic()

    def _check_size(self, size: int, limit: int) -> None:
        if size > limit:
            raise OverLimit(
                f"The environment is over the {format_size(self.size_limit)} that this host keeps. "
                "Make it smaller, or ask the host's owner for a larger --cache-size."
            )
