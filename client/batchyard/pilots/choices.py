"""From the flags to the pilot that they describe, as the cluster and as the portal will see it."""

import hashlib
import shlex
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import platformdirs

from batchyard import wire
from batchyard.agent import machine as this_machine
from batchyard.agent.environments.tools import Tools
from batchyard.agent.flags import CACHE_SIZE
from batchyard.agent.machine import Attribute
from batchyard.pilots import agent_flags
from batchyard.pilots.cluster import Cluster
from batchyard.pilots.htcondor import HTCondor
from batchyard.pilots.pilot import Pilot
from batchyard.pilots.slurm import Slurm
from batchyard.units import parse_size

CLUSTERS: dict[str, type[Cluster]] = {"slurm": Slurm, "htcondor": HTCondor}
MEMORY_PER_CPU = 2 * 10**9


@dataclass(frozen=True)
class Choices:
    """The flags of ``batchyard pilots``."""

    kind: str
    agent_flags: tuple[str, ...]
    url: str
    token: str | None
    name: str | None
    cpus: int
    memory: int | None
    disk: int
    gpus: int
    wall_time: int
    exit_when_idle: int
    max_pilots: int
    partition: str | None
    account: str | None
    directives: tuple[str, ...]
    setup: tuple[str, ...]
    command: str | None
    scratch: str | None
    allow_scripts: bool
    attributes: tuple[str, ...]
    expected: tuple[tuple[str, Attribute], ...]
    runners: tuple[str, ...]
    platform: str | None
    state_dir: Path | None
    every: int
    once: bool
    retry_now: bool
    dry_run: bool

    @cached_property
    def cluster(self) -> Cluster:
        for name in dict(self.expected).keys() & this_machine.SET_BY_SERVER.keys():
            raise click.UsageError(
                f"--expect cannot set {name}. The portal takes it from the token, the pilots' "
                "name and size, --platform or --expect-runner."
            )
        return CLUSTERS[self.kind](self._pilot, self._folder)

    @property
    def question(self) -> wire.DemandRequest:
        """The nodes are taken to be like this computer, except where something is ``expected``."""
        pilot, agent = self._pilot, self._agent
        scripts, stated = "allow_scripts" in agent, dict(agent["attributes"])
        cache_bytes = agent.get("cache_size", parse_size(CACHE_SIZE))
        machine = wire.Machine(
            name=pilot.name,
            platform=self.platform or this_machine.platform_name(),
            cpus=pilot.cpus,
            memory_bytes=pilot.memory_bytes,
            disk_bytes=pilot.disk_bytes,
            keeps=[wire.DATASET],
            cache_bytes=min(cache_bytes, pilot.disk_bytes or cache_bytes),
            gpus=pilot.gpus,
            runners=[wire.RunnerName.PLAIN, *self.runners],
            allow_scripts=scripts,
            allow_network="allow_network" in agent or (scripts and "no_sandbox" in agent),
            app_names=this_machine.app_names(agent.get("apps", ()), scripts=scripts),
            attributes=this_machine.known_attributes() | dict(self.expected) | stated,
        )
        tools = Tools.find(allowed=agent.get("environments"), network=machine.allow_network)
        machine.keeps += tools.kinds
        return wire.DemandRequest(wire.VERSION, machine, pilot.working_seconds)

    @property
    def _name(self) -> str:
        return self.name or self.kind

    @cached_property
    def _folder(self) -> Path:
        parent = platformdirs.user_state_path("batchyard") / "pilots"
        usual = parent / f"{self._name}-{_digest(self.kind, self.url)}"
        return (self.state_dir or usual).resolve()

    @property
    def _own_flags(self) -> list[str]:
        attributes = [f"--attribute={each}" for each in self.attributes]
        scripts = ["--allow-scripts"] * self.allow_scripts
        return [*scripts, *attributes, *self.agent_flags, "--attribute=pilot=true"]

    @cached_property
    def _agent(self) -> dict[str, Any]:
        return agent_flags.read(self._own_flags)

    @cached_property
    def _pilot(self) -> Pilot:
        memory = self.memory or self.cpus * MEMORY_PER_CPU
        cache = self._agent.get("cache_size", self.disk // 2)
        settings = {
            "url": self.url,
            "slots": self.cpus,
            "memory": memory,
            "disk": self.disk,
            "cache-size": cache,
            "gpus": self.gpus,
            "exit-when-idle": self.exit_when_idle,
        }
        return Pilot(
            tag=f"batchyard-{_digest(self._folder)}",
            name=self._name,
            cpus=self.cpus,
            memory_bytes=memory,
            disk_bytes=self.disk,
            cache_bytes=cache,
            gpus=self.gpus,
            wall_seconds=self.wall_time,
            agent=self.command or shlex.join([sys.executable, "-m", "batchyard"]),
            flags=(*(f"--{flag}={value}" for flag, value in settings.items()), *self._own_flags),
            setup=self.setup,
            scratch=self.scratch or "",
            directives=self._checked_directives(),
        )

    def _checked_directives(self) -> tuple[str, ...]:
        cluster, short = CLUSTERS[self.kind], []
        for flag, value in {"partition": self.partition, "account": self.account}.items():
            if value and flag not in cluster.shorthands:
                raise click.UsageError(f"--{flag} means nothing to {self.kind}. Use --directive.")
            short += [f"{cluster.shorthands[flag]}{value}"] if value else []
        for line in self.directives:
            if not cluster.directive.fullmatch(line):
                raise click.UsageError(f"Write --directive {line!r} like {cluster.example!r}.")
            if found := cluster.reserved.search(line):
                raise click.UsageError(f"Leave out {found[0]}. Pilots need it to stay as it is.")
        return (*short, *self.directives)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(list(map(str, parts))).encode()).hexdigest()[:10]
