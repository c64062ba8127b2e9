"""The online hosts, and what keeps each from a batch's jobs. Pages ask, so it must be quick."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, cached_property
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from django.db.models import BooleanField, Count, ExpressionWrapper, Max, Q
from django.utils import timezone

from scheduler.hosts import traits
from scheduler.hosts.models import Host, Standing, in_touch
from scheduler.hosts.profiles import FOR_FITTING, AppNames, Profile, column
from scheduler.policy import requirements
from scheduler.policy.locality import Want, bytes_to_fetch
from scheduler.policy.matching import Misfit, Needs, Offer, misfit
from scheduler.policy.sieve import Sieve

_ALIKE = ("cpus", *FOR_FITTING)
_SAME = attrgetter(*_ALIKE, "longest_job_seconds")
_SUSPENDED = ("host_in_use", "host_on_battery", "host_off_hours")


class Kind(NamedTuple):
    """Hosts that fit a batch, or miss it, alike. ``offer`` has the most memory and disk of any."""

    offer: Offer
    hosts: int
    limits_length: bool
    miss: Misfit | None = None


class Clause(NamedTuple):
    text: str
    hosts: int


class Census:
    """The database counts the hosts, unless a batch asks for disk, or has wants or a requirement.

    Then each host is read, once for any number of batches. Hosts with ``memory_bytes`` are never
    counted together with hosts that have less.
    """

    def __init__(self, memory_bytes: int = 0) -> None:
        self._memory_bytes = memory_bytes
        self.kinds, self._sorted_out = cache(self._kinds), cache(self._sort_out)

    def count(self, needs: Needs) -> Counter[Misfit | None]:
        """How many hosts each need rules out. Those that fit are under None."""
        counts: Counter[Misfit | None] = Counter()
        for kind in self.kinds(needs):
            counts[kind.miss] += kind.hosts
        return counts

    def clauses(self, requirement: str) -> list[Clause]:
        """How many hosts pass each, whatever else they lack."""
        texts = requirements.clauses(requirement)
        return [Clause(text, self._sieve.passing(text).count(1)) for text in texts]

    @cached_property
    def has_suspended(self) -> bool:
        """Whether some host is in touch, and its owner's limits keep it from working just now."""
        serving = Host.objects.enrolled().filter(standing=Standing.SERVING)
        return serving.filter(in_touch(timezone.now()), trouble__code__in=_SUSPENDED).exists()

    def _kinds(self, needs: Needs) -> list[Kind]:
        if needs.disk_bytes or needs.wants or needs.requirement:
            kinds, numbers = self._sorted_out(needs.memory_bytes, needs.disk_bytes, needs.wants)
            passing = Counter(compress(numbers, self._sieve.passing(needs.requirement)))
        else:
            kinds = self._counted
            passing = Counter({number: kind.hosts for number, kind in enumerate(kinds)})
        found, others = [], replace(needs, requirement="")
        for number, (offer, hosts, limits_length, _) in enumerate(kinds):
            miss = misfit(others, offer)
            fit = 0 if miss else passing[number]
            found.append(Kind(offer, fit, limits_length))
            found.append(Kind(offer, hosts - fit, limits_length, miss or Misfit.REQUIREMENT))
        return [kind for kind in found if kind.hosts]

    @cached_property
    def _counted(self) -> list[Kind]:
        alike = Host.objects.online().values(
            **{f"its_{name}": column(name) for name in _ALIKE},
            limits_length=_holds(Q(longest_job_seconds__gt=0)),
            is_large=_holds(Q(memory_bytes__gte=self._memory_bytes)),
        )
        kinds, apps = [], AppNames()
        for row in alike.annotate(memory=Max("memory_bytes"), hosts=Count("*")):
            own = {name: row[f"its_{name}"] for name in _ALIKE}
            offer = apps.applied(Profile(memory_bytes=row["memory"], **own)).offer
            kinds.append(Kind(offer, row["hosts"], row["limits_length"]))
        return kinds

    def _sort_out(
        self, memory_bytes: int, disk_bytes: int, wants: tuple[Want, ...]
    ) -> tuple[list[Kind], list[int]]:
        """The kinds, and the number of each host's."""
        groups: dict[object, list[Profile]] = defaultdict(list)
        keys: list[object] = [
            (_SAME(host), host.memory_bytes < memory_bytes, 0 < host.disk_bytes < disk_bytes)
            for host in self._hosts
        ]
        if wants:
            keys = list(zip(keys, (_keeping(host, wants) for host in self._hosts), strict=True))
        for key, host in zip(keys, self._hosts, strict=True):
            groups[key].append(host)
        numbers = {key: number for number, key in enumerate(groups)}
        return list(map(_kind_of, groups.values())), [numbers[key] for key in keys]

    @cached_property
    def _hosts(self) -> list[Profile]:
        return [host for (host,) in Host.objects.online().profiles(without=["stored_record"])]

    @cached_property
    def _sieve(self) -> Sieve:
        return traits.sieve(self._hosts)


def _keeping(host: Profile, wants: tuple[Want, ...]) -> object:
    return host.keeps, bytes_to_fetch(wants, host.holdings) > host.cache_bytes


def _kind_of(hosts: list[Profile]) -> Kind:
    memory, disk = max(h.memory_bytes for h in hosts), max(h.disk_bytes for h in hosts)
    first = max(hosts, key=attrgetter("cache_bytes"))
    return Kind(first.offer_of(first.cpus, memory, disk), len(hosts), first.longest_job_seconds > 0)


def _holds(condition: Q) -> ExpressionWrapper:
    return ExpressionWrapper(condition, output_field=BooleanField())
