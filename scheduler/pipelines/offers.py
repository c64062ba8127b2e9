"""The hosts that can run stages, and what each has left for one pipeline."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import QuerySet, Sum
from django.db.models.functions import Coalesce

from batchyard import wire
from scheduler.batches.models import Batch, BatchState, JobState
from scheduler.cohorts.models import Cohort
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.gauges import loads, reading
from scheduler.hosts.models import Client, Host, Standing
from scheduler.hosts.peers import Peer
from scheduler.pipelines.models import Phase, Station
from scheduler.policy import matching
from scheduler.policy.bandwidths import Bandwidths
from scheduler.policy.placement.facts import Offer
from scheduler.policy.sizes import Size
from scheduler.regulation.survey import IN_TOUCH


def size_of(terms: Batch | Cohort) -> Size:
    return Size(*(getattr(terms, name) for name in Size._fields))


class Market:
    """The enrolled hosts whose agents know stages. They are read once, for any pipelines."""

    def __init__(self, now: datetime) -> None:
        self.now = now

    @cached_property
    def hosts(self) -> dict[int, Host]:
        agents = Host.objects.enrolled().filter(client=Client.AGENT, keeps__icontains=wire.STAGE)
        able = (h for h in agents.exclude(standing=Standing.BANNED) if wire.STAGE in h.keeps)
        return {host.pk: host for host in able}

    @cached_property
    def heard(self) -> set[int]:
        """A host that has missed a few heartbeats is not counted on, though its lease runs."""
        return {pk for pk, host in self.hosts.items() if host.expected_at >= self.now - IN_TOUCH}

    @cached_property
    def willing(self) -> set[int]:
        return {pk for pk in self.heard if self.hosts[pk].takes_work and not self.hosts[pk].trouble}

    @cached_property
    def terms(self) -> dict[int, matching.Offer]:
        return {pk: host.offer for pk, host in self.hosts.items()}

    @cached_property
    def bandwidths(self) -> Bandwidths:
        return reading.bandwidths(self.hosts.values())

    def offer(self, pk: int, taken: Size, own: Size) -> Offer:
        """Whatever others have ``taken`` or queued there, a pipeline keeps what is its ``own``."""
        host = self.hosts[pk]
        room = Size(*map(max, host.facts.size.minus(taken), own))
        return Offer(
            id=pk,
            room=room,
            free_cores=loads.free_cores(host, max(host.cpus - int(room.cpus), 0)),
            speed=loads.speed(host),
            circle=peer.circle if (peer := Peer.of(host)) else None,
            bandwidth=self.bandwidths.best(pk),
        )


class Taken(NamedTuple):
    """By host. Stages may never end, so only the room that jobs have is worth waiting for."""

    by_all: dict[int, Size]
    by_stages: dict[int, Size]


def taken_by_others(batch_id: int | None) -> Taken:
    """Including what is promised to stages. So two pipelines never wait for the same slot."""
    running = Attempt.objects.filter(state=AttemptState.RUNNING, job__batch__purge_at=None)
    running = running.exclude(job__batch=batch_id or 0)
    promised = Station.objects.filter(
        pipeline__phase=Phase.GATHERING,
        job__state=JobState.WAITING,
        job__batch__state=BatchState.ACTIVE,
        job__batch__purge_at=None,
    ).exclude(pipeline=batch_id or 0)
    stages = [*_sizes(running.filter(job__batch__is_pipeline=True)), *_sizes(promised)]
    jobs = _sizes(running.filter(job__batch__is_pipeline=False))
    return Taken(summed([*stages, *jobs]), summed(stages))


def _sizes(rows: QuerySet[Attempt] | QuerySet[Station]) -> list[tuple[int, Size]]:
    sums = {n: Sum(Coalesce(f"job__cohort__{n}", f"job__batch__{n}")) for n in Size._fields}
    return [(row[0], Size(*map(int, row[1:]))) for row in rows.values_list("host").annotate(**sums)]


def summed(sizes: Iterable[tuple[int, Size]]) -> dict[int, Size]:
    totals: dict[int, Size] = defaultdict(Size)
    for host, size in sizes:
        totals[host] = totals[host].plus(size)
    return dict(totals)
