from typing import Any, NamedTuple

import msgspec

from scheduler.policy import targets
from scheduler.policy.facts import HostFacts
from scheduler.policy.learning import HostRecord
from scheduler.policy.matching import Offer

JSON_COLUMNS = ("stored_record", "only_apps", "only_submitters")


class Profile(NamedTuple):
    """The columns of a host that the policy needs."""

    id: int
    cpus: int
    memory_bytes: int
    pool: str
    allow_scripts: bool
    platform: str
    targets: str
    stored_record: dict[str, Any]
    only_apps: list[int]
    only_submitters: list[int]
    min_slack_seconds: int
    shortest_job_seconds: int
    longest_job_seconds: int

    @property
    def offer(self) -> Offer:
        return self.offer_of(self.cpus, self.memory_bytes)

    def offer_of(self, cpus: int, memory_bytes: int) -> Offer:
        limits = tuple(self.only_apps), tuple(self.only_submitters)
        runs = targets.of_host(self.platform, self.targets)
        return Offer(cpus, memory_bytes, self.pool, self.allow_scripts, runs, *limits)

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
        )
