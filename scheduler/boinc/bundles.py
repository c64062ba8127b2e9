"""Unpacking the one file in which the launcher sends a job's logs and outputs.

Each member is a line, then its bytes. The line is ``stdout`` or ``stderr``, its size and how much
was cut before it, or else ``file`` or ``program``, its size and its name. Nothing is compressed,
and no name becomes a path here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import BinaryIO

from batchyard import names, wire
from batchyard.wire import FileKind, Outcome
from scheduler.dispatch import declared
from scheduler.errors import Refusal
from scheduler.files.models import BLOCK
from scheduler.files.names import folders_of
from scheduler.files.staging import Staged, Staging
from scheduler.phrases import gettext as _
from scheduler.phrases import storable

_MAX_LINE = 4200
_LOG = re.compile(rb"(stdout|stderr) (\d{1,18}) (\d{1,18})\n")
_OUTPUT = re.compile(rb"(file|program) (\d{1,18}) (.+)\n")


@dataclass(frozen=True)
class Member:
    kind: FileKind
    name: str
    content: Staged
    executable: bool = False


@dataclass
class Bundle:
    """With a ``breach``, it has no outputs, and ``detail`` names the one at fault."""

    logs: dict[FileKind, Member] = field(default_factory=dict)
    outputs: dict[str, Member] = field(default_factory=dict)
    breach: Outcome | None = None
    detail: str = ""


def max_bytes(job: wire.Assignment) -> int:
    return job.max_output_bytes + 2 * job.max_log_bytes + (wire.MAX_OUTPUT_FILES + 3) * _MAX_LINE


def unpack(file: BinaryIO, job: wire.Assignment, staging: Staging) -> Bundle:
    bundle, room = Bundle(), job.max_output_bytes
    while line := file.readline(_MAX_LINE):
        if log := _LOG.fullmatch(line):
            kind, size, cut = FileKind(log[1].decode()), int(log[2]), int(log[3])
            if kind in bundle.logs or size > job.max_log_bytes:
                raise _damaged()
            content = staging.add(_log(file, size, cut, job.max_log_bytes))
            bundle.logs[kind] = Member(kind, "", content)
            continue
        if not (output := _OUTPUT.fullmatch(line)):
            raise _damaged()
        name, size = output[3].decode(errors="surrogateescape"), int(output[2])
        if breach := _breach(name, (room := room - size), len(bundle.outputs)):
            return Bundle(bundle.logs, {}, breach, storable(name))
        if name in bundle.outputs:
            raise _damaged()
        content = staging.add(_next(file, size))
        bundle.outputs[name] = Member(FileKind.OUTPUT, name, content, output[1] == b"program")
    if any(folder in bundle.outputs for name in bundle.outputs for folder in folders_of(name)):
        raise _damaged()
    bundle.outputs = {
        name: member
        for name, member in bundle.outputs.items()
        if declared.allows(job.outputs, name)
    }
    return bundle


def _breach(name: str, room: int, count: int) -> Outcome | None:
    if names.path_fault(name):
        return Outcome.BAD_OUTPUT_NAME
    if count >= wire.MAX_OUTPUT_FILES:
        return Outcome.TOO_MANY_OUTPUTS
    return Outcome.OUTPUT_TOO_LARGE if room < 0 else None


def _log(file: BinaryIO, size: int, cut: int, limit: int) -> Iterator[bytes]:
    """One that was cut says so, within the same limit."""
    if not cut:
        return _next(file, size)
    more = min(len(wire.cut_notice(cut + size)), size)
    file.read(more)
    return chain([wire.cut_notice(cut + more)[:limit]], _next(file, size - more))


def _next(file: BinaryIO, size: int) -> Iterator[bytes]:
    while size:
        if not (chunk := file.read(min(size, BLOCK))):
            raise _damaged()
        size -= len(chunk)
        yield chunk


def _damaged() -> Refusal:
    return Refusal("damaged_bundle", _("The upload is damaged or cut short."))
