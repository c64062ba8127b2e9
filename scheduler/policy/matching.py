"""Whether a host can run a batch's jobs. Dispatch and "why is it waiting" both ask here."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, auto

from scheduler.policy.targets import ANY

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


@dataclass(frozen=True)
class Offer:
    cpus: int
    memory_bytes: int
    pool: str
    allow_scripts: bool
    targets: tuple[str, ...]
    only_apps: tuple[int, ...] = ()  # Its owner's choice. None listed means all.
    only_submitters: tuple[int, ...] = ()


class Misfit(IntEnum):
    """In the order of the checks: the higher, the nearer the host came to fitting."""

    REACH = auto()
    OWNER = auto()
    SCRIPTS = auto()
    PLATFORM = auto()
    CPUS = auto()
    MEMORY = auto()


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
    if needs.cpus > offer.cpus:
        return Misfit.CPUS
    return Misfit.MEMORY if needs.memory_bytes > offer.memory_bytes else None


def nearest_miss(needs: Needs, offers: Iterable[Offer]) -> tuple[Misfit, list[Offer]] | None:
    """What stops the hosts that come nearest, and which they are. None if some host fits."""
    misses: dict[Misfit, list[Offer]] = {}
    for offer in offers:
        if not (miss := misfit(needs, offer)):
            return None
        misses.setdefault(miss, []).append(offer)
    return max(misses.items(), default=(Misfit.REACH, []))
