"""A job in a QEMU virtual machine, booted from a disk image that the job never changes."""

import errno
import functools
import json
import logging
import os
import platform
import struct
import subprocess
import tempfile
from pathlib import Path

from batchyard.agent import guardian
from batchyard.agent.attempt import OVERLAY
from batchyard.agent.errors import Failed
from batchyard.agent.runners import isolation, unpacking
from batchyard.agent.runners.base import Ending, Job, Runner, Unusable, call, last_line
from batchyard.agent.runners.guest import Guest, dataset_shares, lay_out_control
from batchyard.agent.runners.images import Images
from batchyard.agent.runners.starting import check_command, not_started
from batchyard.wire import InputFile, Outcome, RunnerName

log = logging.getLogger(__name__)

_MACHINE = """
    -machine q35 -nodefaults -no-user-config -display none -no-reboot
    -boot strict=on,reboot-timeout=0 -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny
"""
_EMULATED = ("-accel", "tcg", "-cpu", "max")
_KVM = ("-accel", "kvm", "-cpu", "host")
_LEAST_MEGABYTES = 256
# mov al, 21; out 0xf4, al. At that port is a device that makes QEMU exit with 2 * 21 + 1.
_TRIAL_SECTOR, _TRIAL_CODE = b"\xb0\x15\xe6\xf4".ljust(510, b"\0") + b"\x55\xaa", 43
_QCOW2_HEADER = struct.Struct(">4sIQ56xQ")
_EXTERNAL_DATA = 1 << 2


class Qemu(Runner):
    name = RunnerName.QEMU
    keeps_warm = False
    program = "qemu-system-x86_64"

    def __init__(self, images: Images, *, kvm: bool) -> None:
        self._images = images
        self._kvm = kvm

    def check(self, scratch: Path) -> None:
        if platform.machine() != "x86_64":
            raise Unusable("virtual machines are run only on x86-64 hosts")
        self._try(_EMULATED, scratch)

    def may_link(self, file: InputFile) -> bool:
        return False  # No single file of a shared folder can be made read-only.

    def run(self, job: Job) -> Ending:
        check_command(job)
        if job.task.gpus:
            raise Failed(Outcome.NOT_STARTED, "A virtual machine cannot be given a GPU")
        with self._images.use(self.name, job, self._load) as folder:
            return self._boot(folder / "disk", job), None

    @functools.cached_property
    def _processor(self) -> tuple[str, ...]:
        """Tried at the first job: a /dev/kvm that is there may not work, in a VM above all."""
        if self._kvm and os.access("/dev/kvm", os.R_OK | os.W_OK):
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    self._try(_KVM, Path(scratch))
                return _KVM
            except Unusable as error:
                log.warning("KVM does not work here (%s). Virtual machines are emulated.", error)
        return _EMULATED

    def _try(self, processor: tuple[str, ...], scratch: Path) -> None:
        (disk := scratch / "disk").write_bytes(_TRIAL_SECTOR.ljust(1 << 20, b"\0"))
        command = self._command(processor, _overlay(disk, scratch), {"job": scratch})
        call([*command, "-m", "32", "-device", "isa-debug-exit,iobase=0xf4"], expect=_TRIAL_CODE)

    def _boot(self, disk: Path, job: Job) -> int:
        attempt, assignment, control = job.attempt, job.assignment, lay_out_control(job)
        shares = {"job": attempt.job_folder, "tmp": attempt.tmp_folder, "batchyard": control}
        try:
            command = self._command(self._processor, _overlay(disk, attempt.folder), shares)
        except Unusable as error:
            raise Failed(Outcome.HOST_ERROR, str(error)) from None
        for tag, mount in dataset_shares(job).items():
            command += ["-virtfs", f"{_share(tag, mount.source)},readonly=on"]
        command += ["-m", str(max(assignment.memory_bytes >> 20, _LEAST_MEGABYTES))]
        command += ["-smp", str(assignment.cpus), "-serial", "stdio"]
        command += ["-nic", "user,model=virtio-net-pci"] if assignment.network else []
        with (
            tempfile.TemporaryFile(dir=attempt.folder) as notes,
            subprocess.Popen(
                command,
                env={
                    "PATH": os.pathsep.join(os.get_exec_path()),
                    guardian.MARKER_VARIABLE: job.marker,
                },
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=notes,
                start_new_session=True,
            ) as qemu,
        ):
            guest = Guest(qemu, job, control)
            with job.running(qemu.pid, guest):
                status = guest.wait()
            note = last_line(os.pread(notes.fileno(), 4096, 0).decode(errors="replace"))
        if status == 127 and guest.has("not-found"):
            raise not_started(job, errno.ENOENT, "in the image")
        return (
            _without_status(guest, qemu.returncode, note)
            if status is None
            else isolation.as_signal(status)
        )

    def _command(
        self, processor: tuple[str, ...], disk: Path, shares: dict[str, Path]
    ) -> list[str]:
        command = [self.program, *_MACHINE.split(), *processor]
        command += [
            "-drive",
            f"file={_quoted(disk)},format=qcow2,if=none,id=disk,cache=unsafe,werror=report",
        ]
        command += ["-device", "virtio-blk-pci,drive=disk,bootindex=0"]
        for tag, path in shares.items():
            command += ["-virtfs", _share(tag, path)]
        return command

    def _load(self, job: Job, folder: Path) -> int:
        """Leaves a raw disk, whose bytes QEMU never takes for the names of other files."""
        disk, packed = folder / "disk", folder / "disk.qcow2"
        unpacking.inflate(job, disk, self._images)
        header = unpacking.head(disk, _QCOW2_HEADER.size).ljust(_QCOW2_HEADER.size, b"\0")
        magic, version, backing_file, features = _QCOW2_HEADER.unpack(header)
        if magic == b"QFI\xfb":
            if backing_file or (version > 2 and features & _EXTERNAL_DATA):
                raise Unusable("it refers to another file. Make it whole with qemu-img convert")
            disk.rename(packed)
            measure = ["qemu-img", "measure", "--output=json", "-f", "qcow2", "-O", "qcow2"]
            self._images.check_size(json.loads(job.prepare_with([*measure, packed]))["required"])
            job.prepare_with(["qemu-img", "convert", "-f", "qcow2", "-O", "raw", packed, disk])
            packed.unlink()
        if unpacking.head(disk, 512)[510:] != b"\x55\xaa":
            raise Unusable(
                "it is not a disk that boots: raw or qcow2, and packed by gzip or xz if at all"
            )
        disk.chmod(0o444)
        return disk.stat().st_blocks * 512


def _without_status(guest: Guest, code: int, note: str) -> int:
    if code < 0:
        return code
    if code:
        raise Failed(Outcome.HOST_ERROR, note or f"QEMU ended with code {code}")
    if guest.has("started"):
        return 255  # It was shut down or reset from within.
    raise guest.never_started("before it stopped")


def _overlay(disk: Path, folder: Path) -> Path:
    """A disk that reads as this one does, and keeps what is written to itself."""
    overlay = folder / OVERLAY
    call(["qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", disk, overlay])
    return overlay


def _share(tag: str, path: Path) -> str:
    return f"local,path={_quoted(path)},mount_tag={tag},security_model=none"


def _quoted(path: Path) -> str:
    return str(path).replace(",", ",,")
