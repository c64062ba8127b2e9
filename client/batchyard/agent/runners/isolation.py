"""What is the same in a sandbox, a container and a virtual machine."""

import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from batchyard.agent import progress
from batchyard.agent.runners import devices
from batchyard.agent.runners.base import Job, last_line
from batchyard.wire import FileKind, InputFile

JOB_FOLDER, TMP_FOLDER = "/job", "/tmp"
"""Where the job finds its two folders."""
TMP_FOLDERS = (TMP_FOLDER, "/var/tmp", "/dev/shm")
"""All one folder. Files in a tmpfs would count as neither the job's memory nor its disk."""
COPY_BYTES = 64_000_000
"""A smaller input is the job's own copy. A mounted one could not be renamed or removed."""

_MOUNTABLE_NAME = re.compile(r"[\w./+=@-]+")  # Colons and commas have meanings in a mount option.


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    writable: bool = False

    def __str__(self) -> str:
        return f"{self.source}:{self.target}:{'rw' if self.writable else 'ro'}"


def is_mounted(file: InputFile) -> bool:
    return file.size >= COPY_BYTES and bool(_MOUNTABLE_NAME.fullmatch(file.name))


def mounts(job: Job) -> Iterator[Mount]:
    """The job's folders. An input that other jobs share is read-only, even to root."""
    yield from folders(job.attempt.job_folder, job.attempt.tmp_folder)
    for file in filter(is_mounted, job.may_be_linked):
        path = job.attempt.job_folder / file.name
        if path.exists() and path.stat().st_nlink > 1:
            yield Mount(path, f"{JOB_FOLDER}/{file.name}")
    yield from datasets(job)


def datasets(job: Job) -> list[Mount]:
    return [Mount(path, f"{JOB_FOLDER}/{name}") for name, path in job.task.datasets.items()]


def folders(job_folder: Path, tmp_folder: Path) -> Iterator[Mount]:
    yield Mount(job_folder, JOB_FOLDER, writable=True)
    for target in TMP_FOLDERS:
        yield Mount(tmp_folder, target, writable=True)


def host_as_image(folder: Path) -> list[Mount]:
    """Make ``folder`` an image for a trial, given these mounts of the host's own programs."""
    programs = [path for path in map(Path, ("/usr", "/bin", "/lib", "/lib64")) if path.exists()]
    for name in ("etc", "dev", "proc", "sys", *(path.name for path in programs)):
        (folder / name).mkdir(parents=True)
    return [Mount(path, str(path)) for path in programs]


def variables(job: Job) -> dict[str, str]:
    common = job.variables(private=TMP_FOLDER, progress=f"{TMP_FOLDER}/{progress.ISOLATED_NAME}")
    return common | (devices.variables(job.task.gpus, alone=True) if job.task.gpus else {})


def as_signal(code: int) -> int:
    """An init process passes on a death by a signal as shells do: 128 plus its number."""
    return 128 - code if 128 < code < 128 + signal.NSIG else code


def complaint(job: Job, pattern: str) -> str:
    """The last line of a short error log, if it begins as the runner's own errors do."""
    with job.attempt.log(FileKind.STDERR).open(errors="replace") as log:
        line, more = last_line(log.read(4096)), log.read(1)
    return line if re.match(pattern, line) and not more else ""
