"""The programs on this host that can build environments."""

import logging
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from batchyard.agent.runners.base import search_path
from batchyard.blueprints import Kind

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tools:
    has_python: bool = False
    uv: Path | None = None
    micromamba: Path | None = None

    @classmethod
    def find(cls, *, allowed: bool | None, network: bool) -> "Tools":
        """On the PATH, or else beside the agent.

        A build runs submitters' code with the network. So unless its owner says, a host builds
        only if its jobs may have the ``network`` too.
        """
        if not (network if allowed is None else allowed):
            return cls()
        folders = [*search_path(), str(Path(sys.executable).parent)]
        has_python = bool(_which("python3", search_path()))
        return cls(has_python, _which("uv", folders), _which("micromamba", folders))

    @property
    def kinds(self) -> list[Kind]:
        return [Kind.PIP] * self.has_python + [Kind.CONDA] * bool(self.micromamba)

    def announce(self, *, asked: bool) -> None:
        files = {Kind.PIP: "requirements.txt", Kind.CONDA: "environment.yml"}
        if self.kinds:
            built = " and ".join(files[kind] for kind in self.kinds)
            log.info("Builds environments from %s, with the network.", built)
        elif asked:
            log.warning("Warning: --environments needs python3 or micromamba on the PATH.")

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.uv, self.micromamba) if path]


def _which(name: str, folders: list[str]) -> Path | None:
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found).resolve() if found else None
