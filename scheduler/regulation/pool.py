"""The hosts that are online, summed up for each kind of batch."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache, reduce
from itertools import chain, compress
from operator import attrgetter

from django.db.models.functions import Coalesce

from scheduler.database.expressions import Epoch
from scheduler.hosts import traits
from scheduler.hosts.models import Host
from scheduler.hosts.profiles import FOR_FITTING, FOR_WANTS, Profile
from scheduler.policy.capacity import Capacity
from scheduler.policy.facts import HostFacts
from scheduler.policy.matching import Needs, Offer, misfit
from scheduler.policy.sieve import both, either

EXPECTED_AT = Epoch(Coalesce("due_at", "last_seen"))
_PACE_STEP = 1.05
"""Hosts whose paces are this close are planned with as one."""
_ALIKE = attrgetter(*FOR_FITTING, "keeps", "cache_bytes")


_Size = tuple[int, int]
"""A host's step of pace, and its CPUs."""


class Pool:
    """Thousands of hosts differ in few ways that any batch cares about, so they are grouped.

    A requirement cuts across the groups. It picks its hosts with a byte for each.
    """

    def __init__(self, kinds: Collection[Needs], now: datetime) -> None:
        self.hosts: dict[int, HostFacts] = {}
        self.expected_at: dict[int, float] = {}
        self.given_by_owner: dict[int, float] = defaultdict(float)  # Power, as for groups.
        self.given_by_group: dict[int, float] = defaultdict(float)
        self._cpus = sorted({0, *(kind.cpus for kind in kinds)})
        self._memory = sorted({0, *(kind.memory_bytes for kind in kinds)})
        self._disk = sorted({0, 1, *(kind.disk_bytes for kind in kinds)})  # Only 0 is unknown.
        self._wanted = {want.digest for kind in kinds for want in kind.wants}
        self._places: dict[int, int] = {}  # Of each host, in the two lists.
        self._groups: list[int] = []
        self._sizes: list[_Size] = []
        self._numbers: dict[Offer, int] = {}  # Of each group.
        self._met: dict[object, int] = {}
        choosy = [kind for kind in kinds if kind.requirement]
        described = []

        online = Host.objects.online(now)
        unasked = [*(() if choosy else ["attributes"]), *(() if self._wanted else FOR_WANTS)]
        rows = online.profiles("owner", "group", EXPECTED_AT, without=unasked)
        for place, (profile, owner, group, expected_at) in enumerate(rows):
            host = self.hosts[profile.id] = profile.facts
            pace = host.pace
            self.expected_at[host.id], self._places[host.id] = expected_at, place
            given = self.given_by_group if group else self.given_by_owner
            given[group or owner] += host.cpus * pace
            self._groups.append(self._group_of(profile))
            # Rounded down, so that each host reaches any pace that is asked of its class.
            self._sizes.append((math.floor(math.log(pace, _PACE_STEP)), host.cpus))
            if choosy:
                described.append(profile)

        self._sizes_in: dict[int, Counter[_Size]] = defaultdict(Counter)
        for (number, size), count in Counter(zip(self._groups, self._sizes, strict=True)).items():
            self._sizes_in[number][size] = count
        self._fitting = _fitting(kinds, self._numbers)
        self._of_groups, self._members = cache(self._sum_up), cache(self._members_of)
        sieve = traits.sieve(described)
        self._picked = {
            kind: both(self._members(self._fitting[kind]), sieve.passing(kind.requirement))
            for kind in choosy
        }

    def _group_of(self, host: Profile) -> int:
        """That of the least offer which fits the same batches. Like hosts make only one offer."""
        holdings = tuple(sorted(self._wanted.intersection(host.holdings))) if host.holdings else ()
        rounded = (
            self._cpus[bisect_right(self._cpus, host.cpus) - 1],
            self._memory[bisect_right(self._memory, host.memory_bytes) - 1],
            self._disk[bisect_right(self._disk, host.disk_bytes) - 1],
        )
        if (key := (rounded, holdings, _ALIKE(host))) not in self._met:
            offer = host._replace(holdings=holdings).offer_of(*rounded)
            self._met[key] = self._numbers.setdefault(offer, len(self._numbers))
        return self._met[key]

    def _sum_up(self, groups: frozenset[int]) -> Capacity:
        return _capacity(*(self._sizes_in[number] for number in groups))

    def _members_of(self, groups: frozenset[int]) -> bytes:
        return bytes(map(groups.__contains__, self._groups))

    def fits(self, kind: Needs, host_id: int) -> bool:
        """Not if the host is offline."""
        if (place := self._places.get(host_id)) is None:
            return False
        if kind.requirement:
            return bool(self._picked[kind][place])
        return self._groups[place] in self._fitting[kind]

    def capacity_for(self, kind: Needs) -> Capacity:
        if kind.requirement:
            return _capacity(Counter(compress(self._sizes, self._picked[kind])))
        return self._of_groups(self._fitting[kind])

    def capacity(self) -> Capacity:
        """A host that none of the batches can use is no part of what they share."""
        plain = (groups for kind, groups in self._fitting.items() if not kind.requirement)
        whole = frozenset[int]().union(*plain)
        if not self._picked:
            return self._of_groups(whole)
        usable = reduce(either, self._picked.values(), self._members(whole))
        return _capacity(Counter(compress(self._sizes, usable)))


def _fitting(kinds: Iterable[Needs], groups: dict[Offer, int]) -> dict[Needs, frozenset[int]]:
    """The groups that meet each kind's needs, its requirement apart."""
    # A host that its owner keeps for some submitters is tried on their batches alone.
    offers: dict[int | None, list[tuple[int, Offer]]] = defaultdict(list)
    for offer, number in groups.items():
        for submitter in offer.only_submitters or [None]:
            offers[submitter].append((number, offer))

    @cache
    def meeting(needs: Needs) -> frozenset[int]:
        open_to_it = offers[None] + offers[needs.submitter]
        return frozenset(number for number, offer in open_to_it if not misfit(needs, offer))

    return {kind: meeting(replace(kind, requirement="")) for kind in kinds}


def _capacity(*groups: Counter[_Size]) -> Capacity:
    cpus: Counter[int] = Counter()
    hosts: Counter[int] = Counter()
    for (step, width), count in chain.from_iterable(group.items() for group in groups):
        cpus[step] += width * count
        hosts[step] += count
    return Capacity.of_groups((_PACE_STEP**step, cpus[step], hosts[step]) for step in cpus)
