"""An installed app.toml, checked and with its files resolved."""

from msgspec import Struct

from scheduler.apps.params import Param, Params, ParamType, Value
from scheduler.files.refs import FileRef


class Program(Struct):
    """What runs on a platform."""

    command: list[str] = []
    files: list[FileRef] = []


class Definition(Struct):
    """With no ``default`` program, the app runs only on the listed ``platforms``."""

    default: Program | None = None
    platforms: dict[str, Program] = {}
    outputs: list[str] = []
    params: list[Param] = []
    makes_jobs: bool = False
    cpus: int = 1
    memory_bytes: int = 0
    runtime_seconds: int | None = None
    reach: str = "home"
    copies: bool = True
    hooks: list[str] = []
    hook_seconds: int = 3600
    job_hook_seconds: int = 60

    @property
    def programs(self) -> list[Program]:
        return [*([self.default] if self.default else []), *self.platforms.values()]

    @property
    def file_params(self) -> list[str]:
        return [param.name for param in self.params if param.type == ParamType.FILE]

    def program_for(self, platform: str) -> Program | None:
        return self.platforms.get(platform, self.default)

    def typed(self, params: Params) -> dict[str, Value | None]:
        declared = {p.name: p.typed(params[p.name]) for p in self.params if p.name in params}
        return {**params, **declared}
