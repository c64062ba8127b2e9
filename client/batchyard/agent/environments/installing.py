"""The steps that turn a blueprint into an environment: uv or pip, and micromamba."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from batchyard.agent.environments.indexes import Indexes
from batchyard.agent.environments.ready import Activation
from batchyard.agent.environments.tools import Tools
from batchyard.agent.environments.workshop import StepFailed, Workshop
from batchyard.blueprints import Blueprint, Built, Kind, Package, Source

_SETTINGS = {
    "NO_COLOR": "1",
    "PIP_CONFIG_FILE": "/dev/null",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_NO_INPUT": "1",
    "UV_INDEX_STRATEGY": "unsafe-best-match",  # As pip chooses, so that both tools agree.
    "UV_LINK_MODE": "copy",
    "UV_NO_CONFIG": "1",
    "UV_NO_WRAP": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_SYSTEM_CERTS": "1",
}
_SURVEY = """
import json, os, platform, sys
from importlib.metadata import distributions
ours = [d for d in distributions() if (d.read_text("INSTALLER") or "").strip() in ("pip", "uv")]
versions = {d.metadata["Name"]: d.version for d in ours}
print()
print(json.dumps([platform.python_version(), os.path.realpath(sys.executable), versions]))
"""
_NOT_ACTIVATION = re.compile(r"BATCHYARD_.*|MAMBA_.*|CONDA_PROMPT_MODIFIER|LC_ALL|PWD|SHLVL|_")


@dataclass
class Installer:
    workshop: Workshop
    tools: Tools
    indexes: Indexes
    blueprint: Blueprint

    def __post_init__(self) -> None:
        self._prefix = self.workshop.prefix
        self._python = f"{self._prefix}/bin/python"
        self._is_conda = self.blueprint.kind is Kind.CONDA
        self._mamba_root = {"MAMBA_ROOT_PREFIX": f"{self.workshop.tmp}/mamba"}
        self._interpreter = ""

    def install(self, pins: list[Package]) -> Built:
        """The pins only constrain: they add no package that the blueprint does not lead to."""
        self.workshop.start_afresh()
        packages: list[Package] = []
        python = ""
        if self._is_conda:
            self._create_with_conda(pin for pin in pins if pin.source is Source.CONDA)
            packages += self._conda_packages()
        else:
            self._create_venv()
        if self.blueprint.requirements:
            self._install_requirements(pin for pin in pins if pin.source is Source.PYPI)
            python, self._interpreter, versions = self._survey()
            packages += [Package(Source.PYPI, *named) for named in versions.items()]
        return Built(packages, "" if self._is_conda else python)

    def activation(self) -> Activation:
        """What activating it does to a shell, found once so that no job waits for a tool."""
        if not self._is_conda:
            variables = {"VIRTUAL_ENV": self._prefix}
            return Activation(self._prefix, [f"{self._prefix}/bin"], variables, self._interpreter)
        show = ["/bin/sh", "-c", r"printf '\0\0' && exec /usr/bin/env -0"]
        command = [str(self._micromamba), "run", "--prefix", self._prefix, *show]
        printed = self.workshop.ask(command, self._mamba_root).rpartition("\0\0")[2]
        found = dict(re.findall(r"(?:^|\0)([A-Za-z_]\w*)=([^\0]*)", printed))
        path = [at for at in found.get("PATH", "").split(":") if at.startswith(f"{self._prefix}/")]
        variables = {
            name: value
            for name, value in (found | self.blueprint.variables).items()
            if name not in self.workshop.variables and not _NOT_ACTIVATION.fullmatch(name)
        }
        return Activation(self._prefix, path, variables)

    @property
    def _micromamba(self) -> Path:
        assert self.tools.micromamba
        return self.tools.micromamba

    def _run(self, *command: str | Path) -> None:
        self.workshop.run(command, _SETTINGS | self._mamba_root | self.indexes.variables)

    def _create_with_conda(self, pins: Iterable[Package]) -> None:
        pinned = [f"{pin.name}=={pin.version}" + f"={pin.build}" * bool(pin.build) for pin in pins]
        settings = self.indexes.condarc | {"pinned_packages": pinned}
        wanted = {"channels": self.blueprint.channels, "dependencies": self.blueprint.dependencies}
        self._run(
            *(self._micromamba, "create", "--yes", "--prefix", self._prefix),
            *("--rc-file", self.workshop.write("condarc.yml", json.dumps(settings))),
            *("--file", self.workshop.write("environment.yml", json.dumps(wanted))),
        )

    def _conda_packages(self) -> Iterator[Package]:
        listing = self.workshop.ask(["ls", f"{self._prefix}/conda-meta"], {})
        for name, version, build in re.findall(r"^(.+)-(.+)-(.+)\.json$", listing, re.MULTILINE):
            yield Package(Source.CONDA, name, version, build)

    def _create_venv(self) -> None:
        if self.tools.uv:
            self._run(self.tools.uv, "venv", "--no-project", "--python", "python3", self._prefix)
        else:
            self._run("python3", "-m", "venv", "--without-pip", self._prefix)

    def _install_requirements(self, pins: Iterable[Package]) -> None:
        lines, options = self.blueprint.requirements, self.indexes.options
        if any(line.startswith("--index-url") for line in lines):
            options = [o for o in options if not o.startswith(("--index-url", "--no-index"))]
        if any(" --hash=" in line for line in lines):
            pins = []  # Hashes fix every version, and pip takes no pin without one.
        pinned = "".join(f"{pin.name}==={pin.version}\n" for pin in pins)
        self._run(
            *self._pip_install(),
            *("-r", self.workshop.write("requirements.txt", "\n".join([*options, *lines]))),
            *(("-c", self.workshop.write("pins.txt", pinned)) if pinned else ()),
        )

    def _pip_install(self) -> list[str | Path]:
        """Jobs cannot write bytecode there, so it is compiled now."""
        if self.tools.uv:
            return [self.tools.uv, "pip", "install", "--compile-bytecode", "--python", self._python]
        if self._is_conda:
            return [self._python, "-m", "pip", "install"]
        # A pip from outside, whose version differs between hosts, is no part of the environment.
        self._run("python3", "-m", "venv", outside := f"{self.workshop.tmp}/pip")
        return [f"{outside}/bin/python", "-m", "pip", "--python", self._python, "install"]

    def _survey(self) -> tuple[str, str, dict[str, str]]:
        printed = self.workshop.ask([self._python, "-I", "-c", _SURVEY], {})
        try:
            last = printed.strip().rpartition("\n")[2]
            return msgspec.json.decode(last, type=tuple[str, str, dict[str, str]])
        except msgspec.DecodeError:
            raise StepFailed from None
