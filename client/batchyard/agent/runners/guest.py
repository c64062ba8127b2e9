"""The host's side of the contract with a virtual machine. ``guest.sh`` is the other side."""

import os
import re
import select
import shlex
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from batchyard.agent import progress
from batchyard.agent.errors import Failed
from batchyard.agent.runners import isolation
from batchyard.agent.runners.base import Job
from batchyard.agent.runners.family import Family
from batchyard.wire import FileKind, Outcome

BOOT_SECONDS = 600

_LOOK_SECONDS = 0.2
_PANIC = re.compile(rb"Kernel panic - not syncing[^\r\n]*(?=[\r\n])")
_LINE_BYTES = 2000
_MOUNT = "mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000 {tag} {folder} || exit\n"
_RUN = """\
cd {folder} || exit
export {variables}
command -v -- {program} >/dev/null || : >"${{0%/*}}/not-found"
exec {command}
"""


def dataset_shares(job: Job) -> dict[str, isolation.Mount]:
    """By their tags. The job's own script mounts them, so an image needs to know nothing of it."""
    return {f"dataset{number}": mount for number, mount in enumerate(isolation.datasets(job))}


def lay_out_control(job: Job) -> Path:
    """The folder through which the guest gets its command, and answers."""
    (control := job.attempt.folder / "control").mkdir()
    variables = [f"{key}={value}" for key, value in isolation.variables(job).items()]
    script = _RUN.format(
        folder=isolation.JOB_FOLDER,
        variables=shlex.join(variables),
        program=shlex.quote(job.command[0]),
        command=shlex.join(job.command),
    )
    shares = dataset_shares(job).items()
    mounts = (_MOUNT.format(tag=tag, folder=shlex.quote(mount.target)) for tag, mount in shares)
    (control / "run").write_text("".join(mounts) + script)
    for kind in (FileKind.STDOUT, FileKind.STDERR):
        job.attempt.log(kind).write_bytes(b"")
        (control / kind.value).hardlink_to(job.attempt.log(kind))
    return control


class Guest(Family):
    """A `Running` virtual machine, whose console is the standard output of ``qemu``."""

    def __init__(self, qemu: subprocess.Popen[bytes], job: Job, control: Path) -> None:
        super().__init__(qemu.pid, job.marker)
        self._qemu = qemu
        self._job = job
        self._control = control
        self._paused = False

    def pause(self) -> None:
        self._paused = True
        super().pause()

    def resume(self) -> None:
        self._paused = False
        super().resume()

    def terminate(self) -> None:
        with suppress(OSError):  # Unlike a file, a folder is never made through a link.
            (self._control / "stop").mkdir()
        self.resume()

    def memory_bytes(self) -> int:
        """It cannot outgrow what it was given, and what QEMU holds is mostly not the job's."""
        return 0

    def peak_bytes(self) -> int:
        return 0

    def wait(self) -> int | None:
        """The command's exit status, or None if the machine stopped without one."""
        try:
            with self._job.attempt.log(FileKind.STDERR).open("ab", buffering=0) as log:
                self._follow(log.fileno())
        finally:
            self._qemu.kill()
            self._qemu.wait()
            self.end()
        return self._status()

    def has(self, name: str) -> bool:
        return os.path.lexists(self._control / name)

    def _follow(self, log: int) -> None:
        assert self._qemu.stdout
        console, recent, booting = self._qemu.stdout.fileno(), b"", 0.0
        while self._status() is None:
            began = time.monotonic()
            if select.select([console], [], [], _LOOK_SECONDS)[0]:
                if not (chunk := os.read(console, 1 << 16)):
                    self._qemu.wait()
                    return
                os.write(log, chunk.replace(b"\r", b""))
                recent = recent[-_LINE_BYTES:] + chunk
                if panic := _PANIC.search(recent):
                    raise Failed(Outcome.KERNEL_PANIC, panic[0].decode(errors="replace"))
            if not (self._paused or self.has("started")):
                booting += time.monotonic() - began
            if booting > BOOT_SECONDS:
                raise self.never_started(f"in {BOOT_SECONDS // 60} minutes")

    def never_started(self, when: str) -> Failed:
        return Failed(
            Outcome.NOT_STARTED,
            f"{self._job.assignment.vm}: it did not start the job {when}. It must boot by BIOS "
            "and run Batchyard's guest.sh. Its console is in the log",
        )

    def _status(self) -> int | None:
        with suppress(OSError, ValueError):
            return int(progress.last_word(self._control / "exit")) % 256
        return None
