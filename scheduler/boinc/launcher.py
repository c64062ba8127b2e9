"""What the server tells `launcher.sh`, which runs plain programs, and how it says they ended."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from batchyard import names, wire
from scheduler.apps.models import AppFile
from scheduler.files.staging import Checksums

NAME = "launcher.sh"
MAX_ORDERS_BYTES = 16_000
"""Longer orders go in a file, and not on the command line."""

_DOUBTFUL = re.compile(r"[^\w./=+-]+", re.ASCII)
_ENDING = re.compile(rb"^batchyard-(?:exit: (\d{1,3})|not-started: (.*))$", re.MULTILINE)
_SIGNALS = range(129, 160)


def unstored(data: bytes) -> AppFile:
    """Bytes of the server's own making, in the shape of those that an app brings."""
    return AppFile(data=data, **Checksums([data]).fields())


@cache
def script() -> AppFile:
    return unstored(Path(__file__).with_name(NAME).read_bytes())


def orders(job: wire.Assignment) -> str:
    """The client's own splitting, and the shell's, find nothing to act on in these."""
    return ",".join(letter + _DOUBTFUL.sub(_escaped, value) for letter, value in _orders(job))


def _escaped(match: re.Match[str]) -> str:
    return "".join(f"\\0{byte:03o}" for byte in match[0].encode(errors="replace"))


def _orders(job: wire.Assignment) -> Iterator[tuple[str, str]]:
    """The n-th file is behind the link ``f<n>`` in the slot."""
    program, *arguments = job.command
    own = program.removeprefix("./")
    parents = {file.name.rpartition("/")[0] for file in job.files}
    homes = {pattern.rpartition("/")[0] for pattern in job.outputs}
    for folder in sorted(parents | {home for home in homes if not names.is_glob(home)}):
        if folder:
            yield "d", folder
    for file in job.files:
        yield "x" if file.executable or file.name == own else "f", file.name
    for variable in (
        "LANG=C.UTF-8",
        "PYTHONUNBUFFERED=1",
        f"BATCHYARD_BATCH={job.batch}",
        f"BATCHYARD_JOB={job.job}",
        f"BATCHYARD_CPUS={job.cpus}",
        f"OMP_NUM_THREADS={job.cpus}",
    ):
        yield "e", variable
    yield "c", f"./{own}" if any(file.name == own for file in job.files) else program
    yield from (("a", argument) for argument in arguments)
    yield from (("o", pattern) for pattern in job.outputs)
    yield "b", str(job.max_output_bytes)
    yield "n", str(wire.MAX_OUTPUT_FILES)
    yield "l", str(job.max_log_bytes)


def ending(stderr: bytes) -> tuple[wire.Outcome, int | None, str]:
    """The outcome, exit code and detail of a job whose launcher has finished."""
    if not (match := _ENDING.search(stderr)):
        return wire.Outcome.EXITED, 0, ""
    if not match[1]:
        return wire.Outcome.NOT_STARTED, None, match[2].decode(errors="replace")
    code = int(match[1])
    return wire.Outcome.EXITED, 128 - code if code in _SIGNALS else code, ""
