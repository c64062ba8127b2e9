"""The hosts that are online, summed up for each kind of batch."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cache

from scheduler.database.expressions import Epoch
from scheduler.hosts.models import Host, silent_since
from scheduler.hosts.profiles import Profile
from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import HostFacts
from scheduler.policy.matching import Needs, Offer, misfit

_PACE_STEP = 1.05
"""Hosts whose paces are this close are planned with as one."""


class Pool:
    """Thousands of hosts differ in few ways that any batch cares about, so they are grouped."""

    def __init__(self, kinds: Collection[Needs], now: datetime) -> None:
        self.hosts: dict[int, HostFacts] = {}
        self.last_seen: dict[int, float] = {}
        self.given_by_owner: dict[int, float] = defaultdict(float)  # Power, as for groups.
        self.given_by_group: dict[int, float] = defaultdict(float)
        self._cpus = sorted({0, *(kind.cpus for kind in kinds)})
        self._memory = sorted({0, *(kind.memory_bytes for kind in kinds)})
        first_host: dict[Offer, tuple[int, int]] = {}
        groups: dict[Offer, Counter[int]] = defaultdict(Counter)

        online = Host.objects.enrolled().filter(last_seen__gte=silent_since(now))
        for profile, owner, group, last_seen in online.profiles(
            "owner", "group", Epoch("last_seen")
        ):
            host = self.hosts[profile.id] = profile.facts
            self.last_seen[host.id] = last_seen
            given = self.given_by_group if group else self.given_by_owner
            given[group or owner] += host.cpus * host.pace
            offer, size = self._rounded(profile), (host.cpus, host.id)
            first_host[offer] = min(size, first_host.get(offer, size))
            groups[offer][round(math.log(host.pace, _PACE_STEP))] += host.cpus

        self._cpus_by_step = list(groups.values())
        self._smallest = list(first_host.values())
        self._capacity_of = cache(self._sum_up)
        # A host that its owner keeps for some submitters is tried on their batches alone.
        offers: dict[int | None, list[tuple[int, Offer]]] = defaultdict(list)
        for number, offer in enumerate(groups):
            for submitter in offer.only_submitters or [None]:
                offers[submitter].append((number, offer))
        self._fitting = {
            kind: frozenset(
                n for n, o in offers[None] + offers[kind.submitter] if not misfit(kind, o)
            )
            for kind in kinds
        }

    def _rounded(self, host: Profile) -> Offer:
        """The least offer that fits the same batches."""
        cpus = self._cpus[bisect_right(self._cpus, host.cpus) - 1]
        return host.offer_of(cpus, self._memory[bisect_right(self._memory, host.memory_bytes) - 1])

    def _sum_up(self, groups: frozenset[int]) -> Capacity:
        cpus: Counter[int] = Counter()
        for group in groups:
            cpus.update(self._cpus_by_step[group])
        return Capacity.of(HostFacts(0, count, _PACE_STEP**step) for step, count in cpus.items())

    def capacity_for(self, kind: Needs) -> Capacity:
        return self._capacity_of(self._fitting[kind])

    def smallest_host_for(self, kind: Needs) -> int | None:
        """The one that loses least by keeping its room for a job."""
        return min((self._smallest[group] for group in self._fitting[kind]), default=(0, None))[1]

    def capacity(self) -> Capacity:
        """A host that none of the batches can use is no part of what they share."""
        return self._capacity_of(frozenset().union(*self._fitting.values()))
