"""Whether a host can run a batch's jobs. Dispatch and "why is it waiting" both ask here."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

from scheduler.policy.locality import Want, bytes_to_fetch
from scheduler.policy.requirements import Traits
from scheduler.policy.rules import Rules
from scheduler.policy.targets import ANY, for_device, is_on_gpu

POOLS = ("home", "campus", "foreign")


@dataclass(frozen=True)
class Needs:
    cpus: int = 1
    memory_bytes: int = 0
    reach: str = "home"
    own_command: bool = False
    targets: tuple[str, ...] = (ANY,)
    app: int = 0
    submitter: int = 0
    disk_bytes: int = 0
    gpus: int = 0
    runners: tuple[str, ...] = ()  # Any one of them. With none, any host will do.
    network: bool = False
    requirement: str = ""
    wants: tuple[Want, ...] = ()
    barred: tuple[int, ...] = ()  # Hosts, which dispatch alone tells apart.

    def is_forbidden(self, rules: Rules) -> bool:
        """By the pool's rules, whatever the host."""
        return self.network and not rules.allow_network


@dataclass(frozen=True)
class Offer:
    cpus: int
    memory_bytes: int
    pool: str
    allow_scripts: bool
    targets: tuple[str, ...]
    only_apps: tuple[int, ...] = ()  # Its owner's choice. None listed means all.
    only_submitters: tuple[int, ...] = ()
    disk_bytes: int = 0  # Zero is unknown, and passes.
    gpus: int = 0
    runners: tuple[str, ...] = ()
    allow_network: bool = True
    is_boinc: bool = False
    keeps: tuple[str, ...] = ()  # Kinds of want.
    cache_bytes: int = 0
    holdings: tuple[str, ...] = ()
    traits: Traits = field(default_factory=Traits, compare=False)

    def of_device(self, gpu: str) -> "Offer":
        """What a BOINC client offers when it asks for one kind of GPU, or for its CPUs."""
        return replace(self, targets=for_device(self.targets, gpu)) if self.is_boinc else self

    def gpus_for(self, needs: Needs) -> int:
        """A BOINC client gives a job one GPU, and only if its app has a variant for that kind."""
        if not self.is_boinc:
            return self.gpus
        return int(any(is_on_gpu(target) for target in needs.targets if target in self.targets))


class Misfit(IntEnum):
    """In the order of the checks: the higher, the nearer the host came to fitting."""

    REACH = auto()
    OWNER = auto()
    SCRIPTS = auto()
    PLATFORM = auto()
    RUNNER = auto()
    NETWORK = auto()
    KEEPING = auto()
    GPUS = auto()
    CPUS = auto()
    MEMORY = auto()
    DISK = auto()
    CACHE = auto()
    REQUIREMENT = auto()


def misfit(needs: Needs, offer: Offer) -> Misfit | None:
    if POOLS.index(offer.pool) > POOLS.index(needs.reach):
        return Misfit.REACH
    if (offer.only_apps and needs.app not in offer.only_apps) or (
        offer.only_submitters and needs.submitter not in offer.only_submitters
    ):
        return Misfit.OWNER
    if needs.own_command and not offer.allow_scripts:
        return Misfit.SCRIPTS
    if not any(target in offer.targets for target in needs.targets):
        return Misfit.PLATFORM
    if needs.runners and not any(runner in offer.runners for runner in needs.runners):
        return Misfit.RUNNER
    if needs.network and not offer.allow_network:
        return Misfit.NETWORK
    if needs.wants and any(want.kind not in offer.keeps for want in needs.wants):
        return Misfit.KEEPING
    return _shortfall(needs, offer)


def _shortfall(needs: Needs, offer: Offer) -> Misfit | None:
    if needs.gpus and needs.gpus > offer.gpus_for(needs):
        return Misfit.GPUS
    if needs.cpus > offer.cpus:
        return Misfit.CPUS
    if needs.memory_bytes > offer.memory_bytes:
        return Misfit.MEMORY
    if needs.disk_bytes > offer.disk_bytes > 0:
        return Misfit.DISK
    if needs.wants and bytes_to_fetch(needs.wants, offer.holdings) > offer.cache_bytes:
        return Misfit.CACHE
    if needs.requirement and not offer.traits.meet(needs.requirement):
        return Misfit.REQUIREMENT
    return None


def nearest_miss(
    tried: Iterable[tuple[Offer, Misfit | None]],
) -> tuple[Misfit, list[Offer]] | None:
    """What stops the hosts that come nearest, and which they are. None if some host fits."""
    misses: dict[Misfit, list[Offer]] = {}
    for offer, miss in tried:
        if not miss:
            return None
        misses.setdefault(miss, []).append(offer)
    return max(misses.items(), default=(Misfit.REACH, []))
