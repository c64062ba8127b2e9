"""A job in a Podman container.

Each image has a store of its own. So no job can name the owner's images or another submitter's,
and the tags in an archive replace nobody's.
"""

import hashlib
import os
import re
import resource
import secrets
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from batchyard.agent import guardian
from batchyard.agent.errors import Failed
from batchyard.agent.runners import devices, isolation, unpacking
from batchyard.agent.runners.base import Ending, Job, Runner, Unusable, call, last_line
from batchyard.agent.runners.images import Images
from batchyard.agent.runners.isolation import Mount
from batchyard.agent.runners.namespace import Namespace
from batchyard.agent.runners.starting import check_command, errno_in, not_started
from batchyard.agent.workdir import remove_tree
from batchyard.wire import FileKind, InputFile, Outcome, RunnerName

_CONFINED = """
    --rm --init --pull=never --entrypoint= --user=0:0 --read-only --read-only-tmpfs=false
    --cap-drop=all --cap-add=dac_override --security-opt=no-new-privileges
    --security-opt=label=disable --image-volume=ignore --http-proxy=false --no-healthcheck
    --systemd=false --sdnotify=ignore --log-driver=none --cgroups=no-conmon
"""
_INIT_FAILED = r"ERROR \(catatonit:\d+\): failed to exec|\[FATAL tini \(\d+\)\] exec"
_MAX_PROCESSES = 32768


class Podman(Runner):
    name = RunnerName.PODMAN
    program = "podman"

    def __init__(self, images: Images) -> None:
        self._images = images
        self._runtime: list[str] = []
        images.before_removal[self.name] = self._empty

    def check(self, scratch: Path) -> None:
        # Before version 4 it has no passthrough, and relays a job's output at its own pace.
        self.keeps_warm = not re.search(r"version [0-3]\.", call([self.program, "--version"]))
        root = scratch / "root"
        mounts = [*isolation.host_as_image(root), *isolation.folders(scratch, scratch)]
        trial = [*_run(mounts, network=False), "--rootfs", str(root), "true"]
        try:
            call([*self._podman(scratch), *trial])
        except Unusable as error:
            # crun refuses hosts with both versions of cgroups, which WSL2 is one of.
            self._runtime = ["--runtime=runc"]
            try:
                call([*self._podman(scratch), *trial])
            except Unusable as second:
                raise (error if "not found" in str(second) else second) from None
        finally:
            self._forget(scratch)

    def may_link(self, file: InputFile) -> bool:
        return isolation.is_mounted(file)

    def run(self, job: Job) -> Ending:
        check_command(job)
        with self._images.use(self.name, job, self._load) as store:
            code, peak = self._run_from(store, job)
        if code == 1 and (complaint := isolation.complaint(job, _INIT_FAILED)):
            raise not_started(job, errno_in(complaint), "in the image")
        if code > 0 and not _pid_in(job):  # There never was a container.
            raise Failed(Outcome.HOST_ERROR, f"Podman: {isolation.complaint(job, '')}")
        return isolation.as_signal(code), peak

    def _run_from(self, store: Path, job: Job) -> Ending:
        name = f"batchyard-{secrets.token_hex(8)}"
        command = [*self._podman(store, job), *_run(isolation.mounts(job), job.assignment.network)]
        command += [f"--name={name}", f"--pidfile={job.attempt.folder}/pid", *_gpus(job)]
        command += [f"--env={key}={value}" for key, value in isolation.variables(job).items()]
        is_direct = (job.assignment.warm or job.is_piped) and self.keeps_warm
        command += ["--log-driver=passthrough"] if is_direct else []
        command += [] if job.stdin == subprocess.DEVNULL else ["--interactive"]
        (job.attempt.folder / "pid").unlink(missing_ok=True)  # Of a stage's last program.
        with job.new_log(FileKind.STDOUT) as stdout, job.new_log(FileKind.STDERR) as stderr:
            process = subprocess.Popen(
                [*command, (store / "id").read_text(), *job.command],
                stdin=job.stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        remove = [*self._podman(store, job), "rm", "--force", "--ignore", "--time=0", name]
        namespace = Namespace(process, lambda: _pid_in(job))
        with job.running(process.pid, namespace, clean_up=remove):
            code, peak = namespace.wait()
            if code < 0:
                with suppress(Unusable):
                    call(remove)
        return code, peak

    def _load(self, job: Job, store: Path) -> int:
        podman, archive, logins = self._podman(store, job), store / "archive", store / "logins.json"
        source = unpacking.source(job, archive, self._images)
        logins.write_text("{}")  # The owner's would open the owner's private images.
        pull = [*podman, "pull", "--quiet", f"--authfile={logins}", source]
        identity = last_line(job.prepare_with(pull, os.environ | {"TMPDIR": str(store)}))
        archive.unlink(missing_ok=True)
        (store / "id").write_text(identity)
        return int(call([*podman, "image", "inspect", "--format={{.Size}}", identity]))

    def _empty(self, store: Path) -> None:
        """An image's files may belong to users that only Podman can be."""
        try:
            call([*self._podman(store), "rmi", "--all", "--force"])
        finally:
            self._forget(store)

    def _forget(self, store: Path) -> None:
        with suppress(Unusable):
            call([*self._podman(store), "system", "migrate"])  # It ends the process that stays.
        remove_tree(_state_of(store))

    def _podman(self, store: Path, job: Job | None = None) -> list[str]:
        """Without root it starts a process that stays, and a D-Bus if it is not told of one."""
        state = _state_of(store)
        marker = [f"{guardian.MARKER_VARIABLE}={job.agents_marker}"] if job else []
        return [
            *("env", *marker, f"XDG_RUNTIME_DIR={state}"),
            f"DBUS_SESSION_BUS_ADDRESS=unix:path={state}/no-bus",
            *(self.program, f"--root={store}/storage", f"--runroot={state}/run"),
            *("--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true"),
            *("--events-backend=none", "--cgroup-manager=cgroupfs", *self._runtime),
            "--log-level=error",
        ]


def _run(mounts: Iterable[Mount], network: bool) -> list[str]:
    # Podman would raise these limits, which not even root may do everywhere.
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    most = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    processes = most if 0 < most < _MAX_PROCESSES else _MAX_PROCESSES
    return [
        *("run", *_CONFINED.split(), f"--network={'host' if network else 'none'}"),
        *(f"--ulimit=nofile={files}:{files}", f"--ulimit=nproc={processes}:{processes}"),
        *(f"--workdir={isolation.JOB_FOLDER}", *(f"--volume={mount}" for mount in mounts)),
    ]


def _gpus(job: Job) -> list[str]:
    """NVIDIA's go by their CDI names, which bring the driver's libraries along."""
    gpus = job.task.gpus
    names = [f"nvidia.com/gpu={gpu.id}" for gpu in gpus if gpu.vendor == "nvidia"]
    names += devices.files([gpu for gpu in gpus if gpu.vendor != "nvidia"])
    return [f"--device={name}" for name in names] + ["--group-add=keep-groups"] * bool(gpus)


def _pid_in(job: Job) -> int | None:
    """A container is no child of the command that starts it."""
    with suppress(OSError, ValueError):
        return int((job.attempt.folder / "pid").read_text())
    return None


def _state_of(store: Path) -> Path:
    """Podman takes no path of over 50 characters for this, so it cannot be in the work folder."""
    parent = Path(f"/tmp/batchyard-podman-{os.getuid()}")
    parent.mkdir(mode=0o700, exist_ok=True)
    if parent.lstat().st_uid != os.getuid():
        raise PermissionError(f"{parent} belongs to another user")
    state = parent / hashlib.sha256(bytes(store)).hexdigest()[:12]
    state.mkdir(mode=0o700, exist_ok=True)
    return state
