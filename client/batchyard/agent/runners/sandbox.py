"""A job under bubblewrap: the host's programs, the job's own folders, and nothing else."""

import functools
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from batchyard.agent.errors import Failed, Fatal
from batchyard.agent.gpus import Gpu
from batchyard.agent.runners import devices, isolation, view
from batchyard.agent.runners.base import Ending, Job, Runner, call, last_line, search_path
from batchyard.agent.runners.isolation import Mount
from batchyard.agent.runners.namespace import Namespace
from batchyard.agent.runners.starting import check_command, errno_in, not_started
from batchyard.wire import FileKind, InputFile, Outcome, RunnerName

_INIT = "/run/batchyard-init"
_MOST_WORDS = 1000  # Bubblewrap takes 9,000 arguments, its own included.
_NOBODY = "65534"
_OWN_PATHS = (isolation.JOB_FOLDER, *isolation.TMP_FOLDERS, "/proc", _INIT)
_UNNOTED_SIGNALS = (signal.SIGINT, signal.SIGPIPE)
_GPU_FOLDERS = ("/sys/bus", "/sys/class", "/sys/dev", "/sys/devices", "/sys/module")


class Sandbox(Runner):
    name = RunnerName.SANDBOX
    program = "bwrap"

    def __init__(self, workdir: Path, shared: Iterable[Path]) -> None:
        self._path = os.pathsep.join(search_path())
        self._workdir = workdir
        self._shared = list(map(_shareable, shared))

    @functools.cached_property
    def _view(self) -> list[str]:
        return view.arguments(self._workdir, self._shared)

    def check(self, scratch: Path) -> None:
        command = self._command(
            isolation.folders(scratch, scratch), self._view, gpus=(), network=False
        )
        call([*command, "true"], {"PATH": self._path})

    def may_link(self, file: InputFile) -> bool:
        return isolation.is_mounted(file)

    def run(self, job: Job) -> Ending:
        check_command(job)
        mounts, more = isolation.mounts(job), self._view + self._with_environment(job)
        words, by_file = _passed(job)
        inherited = [] if job.stdin == subprocess.DEVNULL else [job.stdin]
        for descriptor in inherited:
            more += ["--symlink", f"/proc/self/fd/{descriptor}", f"{_INIT}-input"]
        command = self._command(mounts, more + by_file, job.task.gpus, job.assignment.network)
        with tempfile.TemporaryFile(dir=job.attempt.folder) as notes:
            with job.new_log(FileKind.STDOUT) as stdout, job.new_log(FileKind.STDERR) as stderr:
                try:
                    process = subprocess.Popen(
                        [*command, *words],
                        env={"PATH": self._path, **isolation.variables(job)},
                        stdin=stderr,  # The init script swaps them back.
                        stdout=stdout,
                        stderr=notes,
                        pass_fds=inherited,
                        start_new_session=True,
                    )
                except OSError as error:
                    raise not_started(job, error.errno or 0) from None
            namespace = Namespace(process, lambda: process.pid)
            with job.running(process.pid, namespace):
                code, peak = namespace.wait()
            note = last_line(os.pread(notes.fileno(), 4096, 0).decode(errors="replace"))
        return _exit_code(job, code, note), peak

    def for_build(self, mounts: Iterable[Mount], target: Mount, shown: Iterable[Path]) -> list[str]:
        """What starts a step of an environment's build, which may write to ``target``."""
        # The view makes a place for it, even inside a folder that it hides.
        place = [target.source] if target.target == str(target.source) else []
        more = view.arguments(self._workdir, [*self._shared, *shown, *place])
        more += ["--bind", str(target.source), target.target]
        return self._command(mounts, more, gpus=(), network=True)

    def _with_environment(self, job: Job) -> list[str]:
        if not (environment := job.task.environment):
            return []
        more = ["--ro-bind", str(environment.folder), environment.activation.prefix]
        # Not as bubblewrap's own, where an LD_PRELOAD would act outside the sandbox.
        for name, value in environment.variables(self._path).items():
            more += ["--setenv", name, value]
        return more

    def _command(
        self, mounts: Iterable[Mount], more: list[str], gpus: Sequence[Gpu], network: bool
    ) -> list[str]:
        command = [self.program, "--unshare-all", "--unshare-user", *["--share-net"] * network]
        command += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--as-pid-1"]
        # Root's programs try to change owners, and a user from LDAP would have no name in here.
        command += ["--uid", _NOBODY, "--gid", _NOBODY]
        command += ["--proc", "/proc", "--dev", "/dev"]
        for mount in mounts:
            command += [
                "--bind" if mount.writable else "--ro-bind",
                str(mount.source),
                mount.target,
            ]
        command += more
        for name in devices.files(gpus):
            command += ["--dev-bind", name, name]
        for name in _GPU_FOLDERS if gpus else ():
            command += ["--ro-bind-try", name, name]
        command += ["--ro-bind", str(Path(__file__).with_name("sandbox_init.sh")), _INIT]
        command += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", isolation.JOB_FOLDER]
        return [*command, "/bin/sh", _INIT]


def _passed(job: Job) -> tuple[Sequence[str], list[str]]:
    """The job's command as arguments, or if it is long, the mount of a file that init reads."""
    if len(job.command) <= _MOST_WORDS:
        return job.command, []
    path = job.attempt.folder / "command"
    path.write_bytes(os.fsencode(f"set -- {shlex.join(job.command)}\n"))
    return [], ["--ro-bind", str(path), f"{_INIT}-command"]


def _shareable(path: Path) -> Path:
    real = path.resolve()
    if real == Path.home().resolve():
        why = "the sandbox hides your home folder"
    elif own := [name for name in _OWN_PATHS if Path(name).is_relative_to(real)]:
        why = f"a sandboxed job has its own {own[0]}"
    else:
        return path
    raise Fatal(f"--sandbox-path cannot be {path}, since {why}. Name a folder inside it.")


def _exit_code(job: Job, code: int, note: str) -> int:
    """What the plain runner would have reported. ``note`` is from bubblewrap, or from init."""
    if code == 1 and note.startswith("bwrap:"):
        raise Failed(Outcome.HOST_ERROR, note)
    if code in (126, 127) and (complaint := isolation.complaint(job, f"{_INIT}: ")):
        raise not_started(job, errno_in(complaint), "in this host's sandbox")
    killed = note or code - 128 in _UNNOTED_SIGNALS
    return isolation.as_signal(code) if killed else code
