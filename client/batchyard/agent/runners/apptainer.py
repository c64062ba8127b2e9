"""A job in an Apptainer container.

A SIF file is run as it is. Any other image is unpacked into a folder first.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from batchyard.agent import guardian
from batchyard.agent.errors import Failed
from batchyard.agent.runners import devices, isolation, unpacking
from batchyard.agent.runners.base import Ending, Job, Runner, call, search_path
from batchyard.agent.runners.images import Images, file_of
from batchyard.agent.runners.isolation import Mount
from batchyard.agent.runners.namespace import Namespace
from batchyard.agent.runners.starting import check_command, errno_in, not_started
from batchyard.agent.workdir import remove_tree
from batchyard.wire import FileKind, InputFile, Outcome, RunnerName

# Apptainer would mount /sys writable, and with it the cgroups of the owner's other programs.
_CONFINED = """
    --userns --containall --no-privs --no-eval --no-mount=hostfs,bind-paths,cwd,home,tmp,sys
"""
_PROCESSORS = Mount(Path("/sys/devices/system"), "/sys/devices/system")
_GPU_OPTIONS = {"nvidia": "--nv", "amd": "--rocm"}
_NETWORK_VARIABLE = re.compile(r".*_proxy|SSL_CERT_.*|CONTAINERS_REGISTRIES_CONF", re.IGNORECASE)
_EXEC_FAILED = r'FATAL: (exec |stat |")'
_SIF_MAGIC = b"SIF_MAGIC"
_SIF_MAGIC_END = 41


class Apptainer(Runner):
    name = RunnerName.APPTAINER
    program = "apptainer"

    def __init__(self, images: Images) -> None:
        self._images = images

    def check(self, scratch: Path) -> None:
        root = scratch / "root"
        mounts = [*isolation.host_as_image(root), *isolation.folders(scratch, scratch)]
        call([*self._exec(mounts, network=False), root, "/bin/true"], _environment(scratch))

    def may_link(self, file: InputFile) -> bool:
        return isolation.is_mounted(file)

    def run(self, job: Job) -> Ending:
        check_command(job)
        with self._image(job) as image:
            code, peak = self._run_from(image, job)
        if code == 255 and (complaint := isolation.complaint(job, "FATAL: ")):
            if re.match(_EXEC_FAILED, complaint):
                raise not_started(job, errno_in(complaint), "in the image")
            outcome = (
                Outcome.HOST_ERROR if "container creation" in complaint else Outcome.NOT_STARTED
            )
            raise Failed(outcome, f"Apptainer: {complaint.removeprefix('FATAL: ')}")
        return isolation.as_signal(code), peak

    @contextmanager
    def _image(self, job: Job) -> Iterator[Path]:
        name, path = job.assignment.image, file_of(job.attempt)
        if not name.lower().endswith(".sif"):
            with self._images.use(self.name, job, self._load) as folder:
                yield folder / "root"
        elif path.exists() and unpacking.head(path, _SIF_MAGIC_END).endswith(_SIF_MAGIC):
            yield path
        else:
            advice = "the job has no SIF image of this name. Make one with apptainer build"
            raise Failed(Outcome.NOT_STARTED, f"{name}: {advice}")

    def _run_from(self, image: Path, job: Job) -> Ending:
        command = [*self._exec(isolation.mounts(job), job.assignment.network), *_gpus(job)]
        if image.is_file() and not os.access("/dev/fuse", os.R_OK | os.W_OK):
            command.append("--unsquash")
        variables = isolation.variables(job)
        del variables["HOME"]  # That is set by --home.
        environment = _environment(job.attempt.folder) | {guardian.MARKER_VARIABLE: job.marker}
        environment |= {f"APPTAINERENV_{key}": value for key, value in variables.items()}
        with job.new_log(FileKind.STDOUT) as stdout, job.new_log(FileKind.STDERR) as stderr:
            process = subprocess.Popen(
                [*command, image, *job.command],
                env=environment,
                stdin=job.stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        namespace = Namespace(process, lambda: process.pid)
        with job.running(process.pid, namespace):
            return namespace.wait()

    def _exec(self, mounts: Iterable[Mount], network: bool) -> list[str]:
        command = [self.program, "--silent", "--nocolor", "exec", *_CONFINED.split()]
        command += [f"--home={isolation.TMP_FOLDER}", f"--pwd={isolation.JOB_FOLDER}"]
        command += [] if network else ["--net", "--network=none"]
        return command + [f"--bind={mount}" for mount in (*mounts, _PROCESSORS)]

    def _load(self, job: Job, folder: Path) -> int:
        scratch, root = folder / "scratch", folder / "root"
        scratch.mkdir()
        (logins := scratch / "logins.json").write_text("{}")
        source = unpacking.source(job, scratch / "archive", self._images)
        command = [
            self.program,
            "--silent",
            "--nocolor",
            "build",
            "--sandbox",
            "--fix-perms",
            "--notest",
        ]
        command += ["--disable-cache", f"--authfile={logins}", str(root), source]
        job.prepare_with(command, _environment(scratch) | _ways_out())
        remove_tree(scratch)
        paths = (Path(parent, name) for parent, _, names in os.walk(root) for name in names)
        return sum(path.lstat().st_size for path in paths)


def _environment(scratch: Path) -> dict[str, str]:
    """Without the owner's settings, which may mount more or log in to registries."""
    return {
        "PATH": os.pathsep.join(search_path()),
        "APPTAINER_CONFIGDIR": str(scratch / "apptainer"),
        "APPTAINER_TMPDIR": str(scratch),
    }


def _ways_out() -> dict[str, str]:
    """How the host reaches registries. A job must not see it, since it may hold a password."""
    return {key: value for key, value in os.environ.items() if _NETWORK_VARIABLE.fullmatch(key)}


def _gpus(job: Job) -> list[str]:
    """Its options bring the driver's libraries along, but also every GPU's device file."""
    if not (gpus := job.task.gpus):
        return []
    options = sorted({_GPU_OPTIONS[gpu.vendor] for gpu in gpus})
    options += [f"--bind={name}" for name in devices.files(gpus)]
    options += [f"--bind=/dev/null:{name}" for name in devices.files_of_others(gpus)]
    return [*options, "--bind=/sys:/sys:ro"]
