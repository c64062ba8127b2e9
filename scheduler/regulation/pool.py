"""The hosts that are online, summed up for each kind of batch."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from functools import cache

from scheduler.hosts.models import Host, facts_of, offer_of, silent_since
from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import HostFacts
from scheduler.policy.matching import Needs, Offer, misfit

_PACE_STEP = 1.05
"""Hosts whose paces are this close are planned with as one."""


class Pool:
    """Thousands of hosts differ in few ways that any batch cares about, so they are grouped."""

    def __init__(self, kinds: Collection[Needs], now: datetime) -> None:
        self.hosts: dict[int, HostFacts] = {}
        self.last_seen: dict[int, datetime] = {}
        self.given_by_owner: dict[int, float] = defaultdict(float)  # Power, as for groups.
        self.given_by_group: dict[int, float] = defaultdict(float)
        self._cpus = sorted({0, *(kind.cpus for kind in kinds)})
        self._memory = sorted({0, *(kind.memory_bytes for kind in kinds)})
        groups: dict[Offer, Counter[int]] = defaultdict(Counter)

        online = Host.objects.enrolled().filter(last_seen__gte=silent_since(now))
        for row in online.values_list(
            *Host.POLICY_FIELDS, "owner", "group", "last_seen", named=True
        ):
            host = self.hosts[row.id] = facts_of(row)
            self.last_seen[row.id] = row.last_seen
            given = self.given_by_group if row.group else self.given_by_owner
            given[row.group or row.owner] += host.cpus * host.pace
            step = round(math.log(host.pace, _PACE_STEP))
            groups[self._rounded(offer_of(row))][step] += host.cpus

        self._cpus_by_step = list(groups.values())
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

    def _rounded(self, offer: Offer) -> Offer:
        """The least offer that fits the same batches."""
        return replace(
            offer,
            cpus=self._cpus[bisect_right(self._cpus, offer.cpus) - 1],
            memory_bytes=self._memory[bisect_right(self._memory, offer.memory_bytes) - 1],
        )

    def _sum_up(self, groups: frozenset[int]) -> Capacity:
        cpus: Counter[int] = Counter()
        for group in groups:
            cpus.update(self._cpus_by_step[group])
        return Capacity.of(HostFacts(0, count, _PACE_STEP**step) for step, count in cpus.items())

    def capacity_for(self, kind: Needs) -> Capacity:
        return self._capacity_of(self._fitting[kind])

    def capacity(self) -> Capacity:
        """A host that none of the batches can use is no part of what they share."""
        return self._capacity_of(frozenset().union(*self._fitting.values()))
