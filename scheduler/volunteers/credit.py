"""Work in BOINC's unit. A core of speed 1 is taken to do 1 GFLOPS, which earns 200 a day."""

from typing import NamedTuple

from django.db.models import FloatField, QuerySet, Sum
from django.db.models.fields.json import KT
from django.db.models.functions import Cast

from scheduler.hosts.models import Host
from scheduler.policy.rules import DAY

PER_DAY = 200


class Total(NamedTuple):
    jobs: int
    credit: float


def for_work(core_seconds: float) -> float:
    return core_seconds * PER_DAY / DAY


def total(hosts: QuerySet[Host]) -> Total:
    sums = hosts.aggregate(jobs=sum_of("jobs_done"), work=sum_of("work_done"))
    return Total(round(sums["jobs"]), for_work(sums["work"]))


def sum_of(key: str) -> Sum:
    """Of one number in the hosts' records."""
    return Sum(Cast(KT(f"stored_record__{key}"), FloatField()), default=0)
