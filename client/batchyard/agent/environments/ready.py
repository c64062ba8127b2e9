"""An environment that has been built, as a runner needs it."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

SANDBOX_PREFIX = "/env"


class Activation(Struct):
    """Tools write the ``prefix`` into what they install, so jobs must find it at that path."""

    prefix: str
    path: list[str]
    variables: dict[str, str]
    python: str = ""  # The host's interpreter that it relies on, if any.


@dataclass(frozen=True)
class Environment:
    folder: Path
    activation: Activation

    def variables(self, path: str) -> dict[str, str]:
        """Packages set these, so they are for the job alone, and never for its runner."""
        return self.activation.variables | {"PATH": os.pathsep.join([*self.activation.path, path])}
