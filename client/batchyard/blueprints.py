"""What hosts and the server say to each other about environments. It is a part of `wire`."""

from enum import StrEnum

from msgspec import Struct

BUILD_SECONDS = 3600
"""The longest that a host may take to build one."""
BUILD_LOG_CHARACTERS = 20_000
"""How much of the end of a failed build's log is kept."""


class Kind(StrEnum):
    """As in `wire.Machine.keeps`."""

    PIP = "pip_env"
    CONDA = "conda_env"


class Source(StrEnum):
    PYPI = "pypi"
    CONDA = "conda"


class Blueprint(Struct):
    """What a submitter's file asks for. ``requirements`` are lines that pip reads."""

    requirements: list[str] = []
    dependencies: list[str] = []
    channels: list[str] = []
    variables: dict[str, str] = {}

    @property
    def kind(self) -> Kind:
        return Kind.CONDA if self.dependencies else Kind.PIP


class Package(Struct, frozen=True, order=True):
    """It has no address: each host gets its packages from its own index."""

    source: Source
    name: str
    version: str
    build: str = ""


class Built(Struct):
    """All that was installed. ``python`` is the version of the host's own, if that was used."""

    packages: list[Package]
    python: str = ""


class BuildFailure(Struct):
    """``missing`` are packages that the index lacks. A host's ``own_trouble`` is not the file's."""

    log: str
    missing: list[str] = []
    own_trouble: bool = False


class BuildReport(Struct):
    """Sent to ``environment/``. With neither field, the build is starting or still going."""

    built: Built | None = None
    failure: BuildFailure | None = None


class BuildOrder(Struct):
    """The answer of ``environment/``. Without a ``blueprint``, the attempt is to be handed back.

    Of the ``pins``, those that the blueprint leads to must be installed in just that version.
    A build that is not ``accepted`` differs from them: another host has reported first.
    """

    blueprint: Blueprint | None = None
    pins: list[Package] = []
    accepted: bool = False
