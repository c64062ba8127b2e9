"""What a batch needs that no online host has, and the best that is on offer."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from scheduler.hosts.census import Census
from scheduler.policy import targets
from scheduler.policy.matching import POOLS, Misfit, Needs, Offer, misfit, nearest_miss
from scheduler.reasons import Reason, because

_SIMPLE = {
    Misfit.OWNER: "no_host_by_owner",
    Misfit.SCRIPTS: "no_host_for_scripts",
    Misfit.NETWORK: "no_host_with_network",
}


def of(needs: Needs, census: Census) -> Reason | None:
    if not (kinds := census.kinds(needs)):
        return because("hosts_suspended" if census.has_suspended else "no_host_online")
    if not (found := nearest_miss((kind.offer, kind.miss) for kind in kinds)):
        return None
    miss, offers = found
    if miss == Misfit.REQUIREMENT:
        return _unmet(needs, census)
    return _short_of(miss, needs, offers)


def among(needs: Needs, offers: Iterable[Offer]) -> Reason | None:
    """For a few hosts, and not the whole pool."""
    if not (found := nearest_miss((offer, misfit(needs, offer)) for offer in offers)):
        return None
    miss, nearest = found
    if miss == Misfit.REQUIREMENT:
        return because("no_host_passes_all", requirement=needs.requirement)
    return _short_of(miss, needs, nearest)


def _short_of(miss: Misfit, needs: Needs, offers: list[Offer]) -> Reason:
    """``offers`` are of the hosts that meet every need before the one that they ``miss``."""
    if miss in _SIMPLE:
        return because(_SIMPLE[miss])
    match miss:
        case Misfit.PLATFORM:
            platforms = ", ".join(targets.in_words(needs.targets))
            return because("no_host_for_platform", platforms=platforms)
        case Misfit.RUNNER:
            have = sorted({name for offer in offers for name in offer.runners or ["plain"]})
            wanted = ", ".join(needs.runners)
            return because("no_host_with_runner", runners=wanted, best=", ".join(have))
        case Misfit.KEEPING:
            kinds = [want.kind for want in needs.wants]
            return because(f"no_host_for_{min(kinds, key=partial(_keepers, offers))}")
        case Misfit.CACHE:
            size, best = sum(w.bytes for w in needs.wants), max(o.cache_bytes for o in offers)
            return because("no_host_with_cache", needed_bytes=size, best_bytes=best)
        case Misfit.GPUS:
            best = max(offer.gpus_for(needs) for offer in offers)
            return because("no_host_with_gpus", gpus=needs.gpus, best=best)
        case Misfit.CPUS:
            best = max(offer.cpus for offer in offers)
            return because("no_host_with_cpus", cpus=needs.cpus, best=best)
        case Misfit.MEMORY:
            best = max(offer.memory_bytes for offer in offers)
            return because("no_host_with_memory", memory_bytes=needs.memory_bytes, best_bytes=best)
        case Misfit.DISK:
            best = max(offer.disk_bytes for offer in offers)
            return because("no_host_with_disk", disk_bytes=needs.disk_bytes, best_bytes=best)
    return because("no_host_in_reach", reach=needs.reach)


def _keepers(offers: list[Offer], kind: str) -> int:
    return sum(kind in offer.keeps for offer in offers)


def _unmet(needs: Needs, census: Census) -> Reason:
    if clause := next((c for c in census.clauses(needs.requirement) if not c.hosts), None):
        return because("no_host_passes", clause=clause.text)
    if census.count(replace(needs, reach=POOLS[-1]))[None]:
        return because("no_host_passes_in_reach", reach=needs.reach)
    return because("no_host_passes_all", requirement=needs.requirement)
