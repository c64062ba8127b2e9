"""Work in BOINC's unit. A core of speed 1 is taken to do 1 GFLOPS, which earns 200 a day."""

from typing import NamedTuple

from django.db.models import QuerySet, Sum

from scheduler.hosts.models import Host
from scheduler.policy.rules import DAY
from scheduler.trust.credit import annotated

PER_DAY = 200


class Earned(NamedTuple):
    jobs: int
    credit: float


def for_work(core_seconds: float) -> float:
    return core_seconds * PER_DAY / DAY


def of_each(hosts: QuerySet[Host]) -> dict[Host, Earned]:
    return {host: Earned(host.jobs_done, for_work(host.work_done)) for host in annotated(hosts)}


def total(hosts: QuerySet[Host]) -> Earned:
    sums = annotated(hosts).aggregate(jobs=Sum("jobs_done"), work=Sum("work_done"))
    return Earned(sums["jobs"] or 0, for_work(sums["work"] or 0))
