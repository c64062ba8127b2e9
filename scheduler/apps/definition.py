"""An installed app.toml, checked and with its files resolved."""

from collections.abc import Iterable

from msgspec import Struct

from batchyard.blueprints import Blueprint
from scheduler.apps.params import Param, Params, ParamType, Value
from scheduler.files.refs import FileRef
from scheduler.policy.targets import ANY, NATIVE


class Program(Struct):
    """What runs on a platform."""

    command: list[str] = []
    files: list[FileRef] = []
    boinc_api: bool = False  # It is built on BOINC's API, or is one of BOINC's wrappers.


class TemplateFile(Struct):
    """A file that a BOINC template declares, under the name that the program opens."""

    name: str
    copy: bool = False  # Otherwise a program on BOINC's API is given a link to it.
    sticky: bool = False
    executable: bool = False
    optional: bool = False
    validated: bool = True  # It counts when results are compared.
    max_bytes: int = 0


class Templates(Struct):
    """An app's BOINC templates. A zero was not given. Memory and quorum go to the definition."""

    inputs: list[TemplateFile] = []  # A job's input files, in the order that scripts give them.
    outputs: list[TemplateFile] = []
    arguments: list[str] = []  # Its command line, which is part of each program's command.
    fpops_estimate: float = 0
    fpops_bound: float = 0
    disk_bytes: int = 0
    delay_seconds: int = 0


class Definition(Struct):
    """With no ``default`` program, the app runs only on the targets in ``platforms``."""

    default: Program | None = None
    platforms: dict[str, Program] = {}
    outputs: list[str] = []
    params: list[Param] = []
    makes_jobs: bool = False
    cpus: int = 1
    memory_bytes: int = 0
    runtime_seconds: int | None = None
    reach: str = "home"
    disk_bytes: int = 0
    gpus: int = 0
    time_limit_seconds: int = 0
    resumable: list[str] = []
    requirement: str = ""
    network: bool = False
    warm: bool = False
    image: str = ""
    vm: str = ""
    env: str = ""
    blueprint: Blueprint | None = None  # What that file asks for.
    copies: bool = True
    hooks: list[str] = []
    hook_seconds: int = 3600
    job_hook_seconds: int = 60
    split_after_seconds: int = 0  # Otherwise a job is split only at its time limit.
    quorum: int = 1  # Matching results, from different owners, that a job needs.
    homogeneous: bool = False  # A job's copies stay on one class of host.
    takes_arguments: bool = False  # BOINC's submit scripts may add a command line to each job.
    templates: Templates | None = None

    @property
    def programs(self) -> list[Program]:
        return [*([self.default] if self.default else []), *self.platforms.values()]

    @property
    def common_files(self) -> list[FileRef]:
        """Those that its jobs have on every platform."""
        each = [set(program.files) for program in self.programs]
        return list(set.intersection(*each)) if each else []

    @property
    def hooks_that_add_jobs(self) -> list[str]:
        """Any of them rules out taking the jobs from an earlier batch, or from rounds."""
        return [hook for hook in ("prepare_batch", "split") if hook in self.hooks]

    @property
    def file_params(self) -> list[str]:
        return [param.name for param in self.params if param.type == ParamType.FILE]

    @property
    def targets(self) -> list[str]:
        native = [name + NATIVE for name, program in self.platforms.items() if program.boinc_api]
        return sorted([*self.platforms, *native, *([ANY] if self.default else [])])

    def target_among(self, offered: Iterable[str]) -> str:
        """The first of a host's targets that has a program."""
        own = self.targets
        return next((target for target in offered if target in own), ANY).removesuffix(NATIVE)

    def program_for(self, target: str) -> Program:
        """A host can change its platform while it holds an attempt, so there is always one."""
        return self.platforms.get(target) or self.programs[0]

    def typed(self, params: Params) -> dict[str, Value | None]:
        declared = {p.name: p.typed(params[p.name]) for p in self.params if p.name in params}
        return {**params, **declared}
