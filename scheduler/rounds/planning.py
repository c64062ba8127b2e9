"""The jobs of a round that a host gets when it asks: rows in, `assigning`, and rows out.

A plan is made before any batch is locked, so that fair shares can give the rest of the host to
others. Its jobs are checked again under the lock.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, cast

from django.db.models import Count, Q, QuerySet

from batchyard import wire
from scheduler.batches.models import Job, JobState
from scheduler.database.expressions import Epoch
from scheduler.database.prepared import Among, prepared
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Client, Host, Standing, silent_since
from scheduler.policy import assigning
from scheduler.policy.assigning import Portion, Request, Running, Situation, Task, Worker
from scheduler.policy.choosing import Room
from scheduler.policy.facts import BatchFacts
from scheduler.policy.matching import Needs
from scheduler.rounds import items, paces, slots
from scheduler.rounds.models import Pace, Round

WINDOW = 1000
"""The waiting jobs that a plan looks at, and the running ones."""
_OF_HOST = [f"host__{name}" for name in ("cpus", "memory_bytes", "gpus", "client", "last_seen")]


class _Live(NamedTuple):
    attempt: int
    host: int
    sent_at: float
    job: int
    place: int  # The job's index.


def _in_state(batch: int, state: JobState) -> QuerySet[Job]:
    """See `queries.ready_jobs` for the range."""
    jobs = Job.objects.filter(batch=batch, state__range=(state, state), needs_hook=False)
    return jobs.order_by("state", "index")


@prepared
def _waiting(batch: int) -> QuerySet[Job, tuple[int, int]]:
    return _in_state(batch, JobState.WAITING).values_list("pk", "index")


@prepared
def _running(batch: int) -> QuerySet[Job, tuple[int, int, float, int, int]]:
    jobs = _in_state(batch, JobState.RUNNING).filter(attempts__ended_at=None)
    sent_at = Epoch("attempts__created_at")
    return jobs.values_list("attempts", "attempts__host", sent_at, "pk", "index")


@prepared
def _calls(batch: int) -> QuerySet[Round, tuple[int, float]]:
    newest_first = Round.objects.filter(batch=batch).order_by("-number")
    return newest_first.values_list("number", Epoch("created_at"))


@prepared
def _fastest(batch: int, seen_since: float) -> QuerySet[Pace]:
    """Of the hosts that take work."""
    known = Pace.objects.filter(batch=batch).alias(seen_at=Epoch("host__last_seen"))
    serving = known.filter(host__standing=Standing.SERVING, host__trouble__isnull=True)
    there = serving.filter(seen_at__gte=seen_since).select_related("host")
    in_order = there.only("queued", "stored_record", *_OF_HOST).order_by("per_item")
    return in_order[: assigning.MAX_RIVALS + 1]


@prepared
def _jobs(ids: Collection[int]) -> QuerySet[Job]:
    live = Count("attempts", filter=Q(attempts__state=AttemptState.RUNNING))
    return Job.objects.filter(Among("pk", ids)).annotate(live=live)


class Plan:
    """For one batch, in one request of a host."""

    def __init__(self, batch: BatchFacts, host: Host, now: datetime) -> None:
        self._batch, self._needs, self._host, self._now = batch, cast(Needs, batch.kind), host, now
        self.portion = Portion()
        self._free = 0
        self._queued: list[int] = []  # The host's live attempts that it was sent ahead of time.

    def make(self, room: Room, reports: Sequence[wire.Report], avoided: Collection[int]) -> None:
        """The ``reports`` are the request's. They have yet to be taken, and count already."""
        pk = self._batch.id
        waiting = _waiting.firsts({pk: WINDOW})
        live = sorted(map(_Live._make, _running.firsts({pk: WINDOW})))
        if not waiting and not (live and self._batch.allows_copies):
            return
        sizes = items.of_jobs(pk, [*(index for _, index in waiting), *(it.place for it in live)])
        workers = self._workers(live, sizes, reports)
        request = self._request(workers.pop(self._host.pk), room)
        situation = Situation(
            waiting=[Task(job, sizes[index]) for job, index in waiting if job not in avoided],
            others=list(workers.values()),
            calls=[at for _, at in _calls.firsts({pk: assigning.RETRY_ROUNDS})],
            allows_copies=self._batch.allows_copies,
            has_more=len(waiting) == WINDOW,
        )
        portion = assigning.assign(request, situation, self._now.timestamp())
        self.portion = replace(portion, tasks=[t for t in portion.tasks if t.job not in avoided])
        self._free = request.free

    def rows(self, count: int, avoided: Collection[int]) -> list[Job]:
        """Of the locked batch. Where another host has just taken a job, the next stands in."""
        tasks = self.portion.tasks[:count]
        jobs = {job.pk: job for job in _jobs([task.job for task in tasks])}
        rows = [jobs[task.job] for task in tasks if _is_open(jobs[task.job], task)]
        if gone := [jobs[t.job].index for t in tasks if not t.runs_on and jobs[t.job] not in rows]:
            waiting = _in_state(self._batch.id, JobState.WAITING).filter(cohort=None)
            rows += waiting.filter(index__gt=min(gone)).exclude(pk__in=jobs)[: len(gone)]
        return [job for job in rows if job.pk not in avoided]

    def note(self, started: Sequence[Attempt]) -> None:
        """A queued attempt's wait says nothing of its host."""
        if queued := [attempt.pk for attempt in started[self._free :]]:
            key = {"batch_id": self._batch.id, "host": self._host}
            if not Pace.objects.filter(**key).update(queued=self._queued + queued):
                Pace.objects.create(**key, queued=queued)

    def _workers(
        self, live: list[_Live], sizes: dict[int, int], reports: Sequence[wire.Report]
    ) -> dict[int, Worker]:
        """The host that asks, the fastest that are online, and all that run the batch's jobs."""
        own, since = self._host.pk, silent_since(self._now).timestamp()
        known = {pace.host_id: pace for pace in _fastest(self._batch.id, since)}
        hosts = {pk: pace.host for pk, pace in known.items() if pk not in self._needs.barred}
        hosts[own] = self._host
        if rest := {own, *(it.host for it in live)} - known.keys():
            known |= {pace.host_id: pace for pace in paces.of_hosts(self._batch.id, rest)}
        reported = {Attempt.pk_in(report.attempt): report for report in reports}
        running, results = defaultdict(list), []
        for it in live:
            was_queued = it.host in known and it.attempt in known[it.host].queued
            job = Running(it.job, sizes[it.place], it.sent_at, was_queued)
            if it.host != own or it.attempt not in reported:
                running[it.host].append(job)
                self._queued += [it.attempt] * (was_queued and it.host == own)
            elif paces.is_success(report := reported[it.attempt]):
                results.append(paces.result(report, job))

        taken = dict(slots.cpus_taken(self._batch.id, hosts))
        workers = {pk: self._worker(host, taken.get(pk, 0)) for pk, host in hosts.items()}
        for pk, jobs in running.items():
            is_new = pk not in known  # Any other that is left out so far is slow, or offline.
            workers.setdefault(pk, Worker(pk, len(jobs), is_expected=is_new)).running = jobs
        for pk in workers.keys() & known.keys():
            workers[pk].record = known[pk].record
        if results:
            workers[own].record = workers[own].record.after(results, self._now.timestamp())
        return workers

    def _worker(self, host: Host, cpus_taken: int) -> Worker:
        """A BOINC client hears no news, so nothing is kept for it."""
        count = slots.count(self._needs, host.cpus - cpus_taken, host.memory_bytes, host.gpus)
        is_agent = host.client == Client.AGENT
        return Worker(host.pk, count, seen_at=host.last_seen.timestamp(), is_expected=is_agent)

    def _request(self, worker: Worker, room: Room) -> Request:
        """A host that queues others' short jobs never has a slot free, and yet it has room."""
        host, used = self._host, len(worker.running)
        whole = slots.count(self._needs, host.cpus, host.memory_bytes, host.gpus) or 1
        free = slots.count(self._needs, room.cpus, room.memory_bytes, room.gpus)
        unused = min(max(worker.slots - used - free, 0), room.ahead)
        behind = min(max(whole - used - free - unused, 0), room.ahead - unused)
        return Request(worker, free + unused, behind, room.ahead - unused - behind)


def _is_open(job: Job, task: Task) -> bool:
    if task.runs_on:
        return job.state == JobState.RUNNING and job.live == 1  # type: ignore[attr-defined]
    return job.state == JobState.WAITING
