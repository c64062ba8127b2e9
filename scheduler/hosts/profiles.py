from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec
from django.db.models import F, QuerySet
from django.db.models.expressions import Combinable

from batchyard import wire
from scheduler.apps.models import App
from scheduler.database.expressions import quick_json
from scheduler.database.prepared import prepared
from scheduler.hosts import traits
from scheduler.policy import targets
from scheduler.policy.facts import HostFacts
from scheduler.policy.learning import HostRecord
from scheduler.policy.matching import Offer
from scheduler.policy.requirements import Traits

_JSON = {
    **dict.fromkeys(("runners", "only_apps", "only_submitters", "app_names"), tuple),
    **dict.fromkeys(("keeps", "holdings"), tuple),
    **dict.fromkeys(("stored_record", "attributes"), dict),
}
_NO_APP = -1
FOR_FITTING = (
    *("gpus", "runners", "pool", "platform", "targets", "allow_scripts", "allow_network"),
    *("only_apps", "only_submitters", "app_names"),
)
"""The columns of an offer, but for CPUs, memory and disk, and those that follow."""
FOR_WANTS = ("keeps", "cache_bytes", "holdings")
"""The columns that matter only to a batch with wants."""


class Profile(NamedTuple):
    """The columns of a host that the policy needs."""

    cpus: int
    memory_bytes: int
    gpus: int
    runners: Sequence[str]
    pool: str
    platform: str
    targets: str
    allow_scripts: bool
    allow_network: bool
    only_apps: Sequence[int]
    only_submitters: Sequence[int]
    app_names: Sequence[str]
    id: int = 0
    name: str = ""
    disk_bytes: int = 0
    stored_record: Mapping[str, Any] = {}
    min_slack_seconds: int = 0
    shortest_job_seconds: int = 0
    longest_job_seconds: int = 0
    attributes: Mapping[str, Any] = {}
    keeps: Sequence[str] = ()
    cache_bytes: int = 0
    holdings: Sequence[str] = ()

    @property
    def offer(self) -> Offer:
        return self.offer_of(self.cpus, self.memory_bytes, self.disk_bytes)

    def offer_of(self, cpus: int, memory_bytes: int, disk_bytes: int) -> Offer:
        return Offer(
            cpus,
            memory_bytes,
            self.pool,
            self.allow_scripts,
            targets.of_host(self.platform, self.targets),
            tuple(self.only_apps),
            tuple(self.only_submitters),
            disk_bytes,
            self.gpus,
            tuple(self.runners),
            self.allow_network,
            is_boinc=bool(self.targets),
            keeps=tuple(self.keeps or ()),
            cache_bytes=self.cache_bytes or 0,
            holdings=tuple(self.holdings or ()),
            traits=Traits(partial(traits.of, self)),
        )

    @property
    def facts(self) -> HostFacts:
        record = msgspec.convert(self.stored_record, HostRecord)
        return HostFacts(
            id=self.id,
            cpus=self.cpus,
            speed=record.speed,
            availability=record.availability,
            reliability=record.reliability,
            min_slack=self.min_slack_seconds,
            shortest_job=self.shortest_job_seconds,
            longest_job=self.longest_job_seconds,
            uptime=record.uptime,
            memory_bytes=self.memory_bytes,
            disk_bytes=self.disk_bytes,
            gpus=self.gpus,
            is_agent=not self.targets,
            holdings=self.holdings or (),
            input_cache_bytes=self.cache_bytes if wire.INPUT in (self.keeps or ()) else 0,
        )


def column(name: str) -> Combinable:
    """Of a `Profile`."""
    return quick_json(name, _JSON[name]) if name in _JSON else F(name)


@prepared
def _apps() -> QuerySet[App]:
    """Not a ``values_list``, whose columns modeltranslation selects in no fixed order."""
    return App.objects.only("name")


class AppNames:
    """An agent names its apps, which may be installed later. They are looked up once, if at all."""

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {app.name: app.pk for app in _apps()}

    def applied(self, host: Profile) -> Profile:
        """With ``only_apps`` narrowed to those that are named."""
        if not host.app_names:
            return host
        named = [self._ids[name] for name in host.app_names if name in self._ids]
        both = tuple(pk for pk in named if not host.only_apps or pk in host.only_apps)
        return host._replace(only_apps=both or (_NO_APP,))
