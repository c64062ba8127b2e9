"""The hosts that are online, summed up for each kind of batch."""

import math
import sys
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime
from functools import cache

from django.db.models.functions import Coalesce

from scheduler.database.expressions import Epoch
from scheduler.hosts.models import Host
from scheduler.hosts.profiles import Profile
from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import HostFacts
from scheduler.policy.matching import Needs, Offer, misfit

EXPECTED_AT = Epoch(Coalesce("due_at", "last_seen"))
_PACE_STEP = 1.05
"""Hosts whose paces are this close are planned with as one."""


class _Group:
    """Hosts that fit the same batches, counted by step of pace."""

    def __init__(self) -> None:
        self.cpus: Counter[int] = Counter()
        self.hosts: Counter[int] = Counter()
        self.smallest = (True, sys.maxsize, 0)

    def add(self, host: HostFacts) -> None:
        # Rounded down, so that each host reaches any pace that is asked of its class.
        step = math.floor(math.log(host.pace, _PACE_STEP))
        self.cpus[step] += host.cpus
        self.hosts[step] += 1
        self.smallest = min(self.smallest, (host.longest_job > 0, host.cpus, host.id))


class Pool:
    """Thousands of hosts differ in few ways that any batch cares about, so they are grouped."""

    def __init__(self, kinds: Collection[Needs], now: datetime) -> None:
        self.hosts: dict[int, HostFacts] = {}
        self.expected_at: dict[int, float] = {}
        self.given_by_owner: dict[int, float] = defaultdict(float)  # Power, as for groups.
        self.given_by_group: dict[int, float] = defaultdict(float)
        self._cpus = sorted({0, *(kind.cpus for kind in kinds)})
        self._memory = sorted({0, *(kind.memory_bytes for kind in kinds)})
        groups: dict[Offer, _Group] = defaultdict(_Group)

        online = Host.objects.online(now)
        for profile, owner, group, expected_at in online.profiles("owner", "group", EXPECTED_AT):
            host = self.hosts[profile.id] = profile.facts
            self.expected_at[host.id] = expected_at
            given = self.given_by_group if group else self.given_by_owner
            given[group or owner] += host.cpus * host.pace
            groups[self._rounded(profile)].add(host)

        self._groups = list(groups.values())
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
        hosts: Counter[int] = Counter()
        for number in groups:
            cpus.update(self._groups[number].cpus)
            hosts.update(self._groups[number].hosts)
        return Capacity.of_groups((_PACE_STEP**step, cpus[step], hosts[step]) for step in cpus)

    def capacity_for(self, kind: Needs) -> Capacity:
        return self._capacity_of(self._fitting[kind])

    def smallest_host_for(self, kind: Needs) -> int | None:
        """The one that loses least by keeping its room, among those that take any length of job."""
        sizes = [self._groups[number].smallest for number in self._fitting[kind]]
        return min(sizes)[-1] if sizes else None

    def capacity(self) -> Capacity:
        """A host that none of the batches can use is no part of what they share."""
        return self._capacity_of(frozenset().union(*self._fitting.values()))
