"""From what the owner chose to a running agent."""

import json
import logging
import math
import shutil
import signal
import socket
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from batchyard.agent import gpus as graphics
from batchyard.agent import machine as this_machine
from batchyard.agent import milestones
from batchyard.agent import runners as all_runners
from batchyard.agent.controls import Companion
from batchyard.agent.enrolment import connect, identify
from batchyard.agent.environments.tools import Tools
from batchyard.agent.machine import Attribute
from batchyard.agent.owner import drain
from batchyard.agent.owner.hours import Hours
from batchyard.agent.owner.throttle import throttle
from batchyard.agent.owner.watch import Watch
from batchyard.agent.peers.addresses import Address
from batchyard.agent.peers.exchange import Exchange
from batchyard.agent.peers.listener import Listener
from batchyard.agent.probes import Probes
from batchyard.agent.runners import Runners
from batchyard.agent.service import Service, on_stop_signal
from batchyard.agent.workdir import WorkDir
from batchyard.units import format_size
from batchyard.version import __version__
from batchyard.wire import DATASET, INPUT, STAGE, Enrolled, Machine, RunnerName

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Choices:
    """The flags of ``batchyard agent``."""

    url: str
    token: str | None
    name: str | None
    work_dir: Path | None
    cache_size: int
    datasets: tuple[tuple[str, Path], ...]
    peer: Address | None
    slots: int | None
    memory: int | None
    disk: int | None
    gpus: graphics.Choice | None
    attributes: tuple[tuple[str, Attribute], ...]
    probes: tuple[Path, ...]
    probe_every: int
    apps: tuple[str, ...]
    allow_scripts: bool
    allow_network: bool
    environments: bool | None
    no_sandbox: bool
    sandbox_paths: tuple[Path, ...]
    no_kvm: bool
    cpu_percent: int
    hours: Hours | None
    only_when_idle: int | None
    wall_time: int | None
    exit_when_idle: int | None
    as_json: bool


def serve(choices: Choices) -> None:
    began = time.monotonic()
    on_stop_signal(sys.exit)
    signal.signal(signal.SIGUSR1, lambda *_: sys.exit())  # As yet there is nothing to drain.
    workdir = WorkDir(choices.work_dir) if choices.work_dir else WorkDir.first_free(choices.url)
    listener = Listener(choices.peer) if choices.peer else None
    gpus = graphics.offered(choices.gpus)
    runners = all_runners.find(
        workdir,
        allow_scripts=choices.allow_scripts,
        sandbox=not choices.no_sandbox,
        shared=choices.sandbox_paths,
        kvm=not choices.no_kvm,
        cache_size=choices.cache_size,
    )
    if choices.allow_scripts and not runners.sandboxed:
        _warn_of_no_sandbox(choices, runners)
    stated = _stated_attributes(choices)
    machine = _describe(choices, workdir, runners, gpus, stated)
    tools = Tools.find(allowed=choices.environments, network=machine.allow_network)
    machine.keeps += tools.kinds
    probes = Probes(choices.probes, choices.probe_every, machine, stated)
    patience = min(choices.wall_time or math.inf, choices.exit_when_idle or math.inf)
    enrolled = identify(choices.url, choices.token, workdir, machine, patience)
    _announce(choices, enrolled, machine, workdir, runners)
    if listener:
        log.info("Listening for peers at %s.", Address(listener.ip, listener.port))
    tools.announce(asked=bool(choices.environments))

    server = connect(choices.url, enrolled, workdir)
    watch = Watch(choices.hours, choices.only_when_idle)
    service = Service(
        server,
        workdir,
        machine,
        choices.cache_size,
        runners=runners,
        tools=tools,
        gpus=gpus,
        datasets=choices.datasets,
        peers=Exchange(server, listener, enrolled.host) if listener else None,
        companions=_companions(choices, probes, watch),
        wall_seconds=choices.wall_time and began + choices.wall_time - time.monotonic(),
        idle_seconds=choices.exit_when_idle,
        cpu_percent=choices.cpu_percent,
    )
    # Both have their say before the first request for work.
    probes.publish(service.controls)
    watch.look(service.controls)
    service.run()


def _companions(choices: Choices, probes: Probes, watch: Watch) -> list[Companion]:
    companions = [drain.on_signal()]
    if choices.probes:
        companions.append(probes.keep_publishing)
    if choices.hours or choices.only_when_idle:
        companions.append(watch.keep_looking)
    if choices.cpu_percent < 100:
        companions.append(partial(throttle, choices.cpu_percent))
    return companions


def _stated_attributes(choices: Choices) -> dict[str, Attribute]:
    stated = dict(choices.attributes)
    for name, instead in this_machine.SET_BY_SERVER.items():
        # Not an error, since earlier releases took any name.
        if stated.pop(name, None) is not None:
            log.warning("Warning: --attribute cannot set %s, and is ignored. %s", name, instead)
    return stated


def _describe(
    choices: Choices,
    workdir: WorkDir,
    runners: Runners,
    gpus: list[graphics.Gpu],
    stated: dict[str, Attribute],
) -> Machine:
    memory = this_machine.usable_memory()
    if choices.memory and choices.memory > memory:
        log.warning("Warning: --memory is more than the %s that there is.", format_size(memory))
    detected = this_machine.known_attributes() | graphics.attributes(gpus)
    room = max(this_machine.MAX_ATTRIBUTES - len(stated), 0)
    disk = choices.disk or this_machine.usable_disk(workdir.path)
    return Machine(
        name=choices.name or socket.gethostname(),
        platform=this_machine.platform_name(),
        cpus=choices.slots or this_machine.usable_cpus(),
        memory_bytes=choices.memory or memory,
        disk_bytes=disk,
        keeps=[DATASET, INPUT, STAGE],
        cache_bytes=min(choices.cache_size, disk or choices.cache_size),
        gpus=len(gpus),
        runners=list(runners.names),
        allow_scripts=choices.allow_scripts,
        allow_network=choices.allow_network or (choices.allow_scripts and not runners.sandboxed),
        app_names=this_machine.app_names(choices.apps, scripts=choices.allow_scripts),
        attributes=dict(list(detected.items())[:room]) | stated,
        agent_version=__version__,
    )


def _warn_of_no_sandbox(choices: Choices, runners: Runners) -> None:
    if choices.no_sandbox:
        why = "You gave --no-sandbox."
    elif fault := runners.faults.get(RunnerName.SANDBOX):
        why = f"It does not work here: {fault}"
    elif sys.platform != "linux":
        why = "There is one only on Linux."
    elif shutil.which("bwrap"):
        why = "BATCHYARD_RUNNERS leaves it out."
    else:
        why = "To have one, install bubblewrap."
    log.warning(
        "Warning: there is no sandbox. Submitters' commands run as your user, with your rights, "
        "and can read and change whatever you can. %s",
        why,
    )


def _announce(
    choices: Choices, enrolled: Enrolled, machine: Machine, workdir: WorkDir, runners: Runners
) -> None:
    if choices.as_json:
        print(json.dumps({"host": enrolled.host, "pool": enrolled.pool}), flush=True)
    log.info(
        milestones.ENROLLED + " at %s. Slots: %s. Work folder: %s",
        *(enrolled.host, enrolled.pool, choices.url, machine.cpus, workdir.path),
    )
    log.info(
        "Memory: %s. Disk: %s. GPUs: %s. Runners: %s.",
        *(format_size(machine.memory_bytes), format_size(machine.disk_bytes), machine.gpus),
        ", ".join(machine.runners),
    )
    for name, fault in runners.faults.items():
        log.info("The runner %s does not work here: %s", name, fault)
