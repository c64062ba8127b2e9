"""Which host runs which job of a round: each next one goes to the slot that would end it first.

With equal jobs that is the host with the lowest (jobs assigned + 1) times its time, the rule of
Buaklee, Tracy, Vernon and Wright (ICS 2002). Hosts pull their work, so nothing is stored: the plan
is made afresh for each host that asks, from what is running then.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from scheduler.policy.timing import PaceRecord, Timing, pooled, typical

MAX_RIVALS = 64
"""The other hosts in a plan. Leaving one out only makes the asking host likelier to get a job."""
COMING_SECONDS = 0.02
"""An idle host has yet to ask, so between equals the one that is asking wins."""
GRACE, LEAST_GRACE_SECONDS, MOST_GRACE_SECONDS = 0.05, 0.5, 10
"""A job is kept for an idle host for this part of its time, and within these bounds."""
OVERDUE, SLACK_SECONDS = 1.5, 0.5
"""A job is overdue after this many times what it should take, and so much more."""
GAIN = 0.1
"""A job that is not overdue is copied only if that saves this part of its time."""
RETRY_ROUNDS = 10
"""A host that gets no jobs is not tried again within so many rounds."""
QUEUE_SECONDS = 1
"""A host may queue the jobs that it is to start as soon as this."""


class Task(NamedTuple):
    job: int
    items: int
    runs_on: int | None = None  # If this would be a copy.
    end_by: float = math.inf  # Any later, and it is of no use.


class Running(NamedTuple):
    job: int
    items: int
    sent_at: float
    was_queued: bool = False


@dataclass(slots=True)
class Worker:
    """A host, as one batch sees it."""

    id: int
    slots: int  # That other batches' jobs leave it.
    record: PaceRecord = field(default_factory=PaceRecord)
    running: list[Running] = field(default_factory=list)  # The oldest first.
    seen_at: float = 0  # When it last asked.
    is_expected: bool = True  # To ask for more of the batch.


@dataclass(slots=True)
class Lane:
    """A host's slots, each as the time at which it is free."""

    host: int
    timing: Timing
    free_at: list[float]


class Placement(NamedTuple):
    task: Task
    lane: Lane
    start: float
    end: float


def place(tasks: Iterable[Task], lanes: Sequence[Lane]) -> Iterator[Placement]:
    """Fill the lanes with the tasks, in their order. Of equal lanes, the first is taken."""
    for lane in lanes:
        heapq.heapify(lane.free_at)
    ends: list[tuple[float, int]] = []
    kind = None
    for task in tasks:
        if kind != (task.items, task.runs_on):
            kind = task.items, task.runs_on
            able = ((n, lane) for n, lane in enumerate(lanes) if lane.host != task.runs_on)
            ends = [(it.free_at[0] + it.timing.of(task.items), n) for n, it in able if it.free_at]
            heapq.heapify(ends)
        if ends and ends[0][0] <= task.end_by:
            end, n = ends[0]
            lane = lanes[n]
            start = heapq.heapreplace(lane.free_at, end)
            heapq.heapreplace(ends, (lane.free_at[0] + lane.timing.of(task.items), n))
            yield Placement(task, lane, start, end)


class Request(NamedTuple):
    host: Worker
    free: int  # Slots.
    behind: int = 0  # Slots for which it would queue a job behind other batches' short ones.
    ahead: int = 0  # Jobs that it would queue beyond those.

    @property
    def slots(self) -> int:
        return self.free + self.behind


@dataclass(frozen=True)
class Situation:
    waiting: Sequence[Task]  # Round by round, and the biggest of each first.
    others: Sequence[Worker]
    calls: Sequence[float]  # When the hosts were told of the last `RETRY_ROUNDS`, newest first.
    allows_copies: bool = True
    has_more: bool = False  # Jobs wait beyond these, so there is work for any host.

    def called_at(self, rounds_ago: int) -> float:
        return self.calls[rounds_ago] if rounds_ago < len(self.calls) else 0


@dataclass(frozen=True)
class Portion:
    """What the plan gives the host that asks."""

    tasks: Sequence[Task] = ()
    review_at: float = math.inf  # When its free slots may get something after all.


def assign(request: Request, situation: Situation, now: float) -> Portion:
    hosts = [request.host, *situation.others]
    timings = pooled({host.id: host.record.timing for host in hosts if host.record.timing})
    if usual := typical(timings.values()):
        timings = {host.id: timings.get(host.id, usual) for host in hosts}
        return _Plan(request, situation, timings, usual, now).portion()
    return Portion(_smallest(situation.waiting, request.slots))


def _smallest(tasks: Sequence[Task], count: int) -> list[Task]:
    """They measure a host soonest, and cost least if it is slow."""
    return heapq.nsmallest(count, tasks, key=lambda task: task.items)


class _Flight(NamedTuple):
    """A running job, and what is expected of it."""

    task: Task
    start: float
    end: float
    overdue_at: float


class _Plan:
    def __init__(
        self,
        request: Request,
        situation: Situation,
        timings: Mapping[int, Timing],
        usual: Timing,
        now: float,
    ) -> None:
        self._request, self._situation, self._now = request, situation, now
        self._timings, self._usual = timings, usual
        self._flights: list[_Flight] = []
        self._review_at = math.inf
        hosts = [request.host, *situation.others]
        self._last_flights = {host.id: self._follow(host) for host in hosts}
        self._soon = now + QUEUE_SECONDS if request.behind else now
        self._own = self._lane(request.host, [now] * request.free + [self._soon] * request.behind)

    def portion(self) -> Portion:
        request, waiting = self._request, self._situation.waiting
        lanes = [self._own, *self._rivals()]
        own = self._own_of(waiting, lanes, request.slots + 2 * request.ahead)
        tasks = [each.task for each in own if each.start <= self._soon][: request.slots]
        if self._situation.has_more and len(tasks) < request.slots:
            return Portion(_smallest(waiting, request.slots))
        if not request.host.record.samples:
            tasks = _smallest(waiting, len(tasks))
        if len(tasks) == request.slots:
            return Portion(tasks + self._to_queue(own[len(tasks) :]))
        copies = self._own_of(self._copies(), lanes, request.slots - len(tasks))
        tasks += [each.task for each in copies if each.start <= self._soon]
        return Portion(tasks or self._trial(), self._review_at)

    def _own_of(self, tasks: Sequence[Task], lanes: list[Lane], most: int) -> list[Placement]:
        return list(islice((each for each in place(tasks, lanes) if each.lane is self._own), most))

    def _follow(self, host: Worker) -> list[_Flight]:
        """Work out when its running jobs end. Returns the last on each of its busy slots."""
        timing, last = self._timings[host.id], list[_Flight]()
        patience = OVERDUE * max(timing.scatter, self._usual.scatter)
        for job in sorted(host.running, key=lambda job: job.was_queued):
            start, seconds = job.sent_at, timing.of(job.items)
            if job.was_queued:
                start = max(start, host.record.at)
                if len(last) >= max(host.slots, 1):
                    last.remove(before := min(last, key=lambda flight: flight.end))
                    start = max(start, before.end)
            task, end = Task(job.job, job.items, runs_on=host.id), start + seconds
            overdue_at = start + patience * seconds + SLACK_SECONDS
            last.append(_Flight(task, start, end, overdue_at))
            self._flights.append(last[-1])
            self._review(overdue_at)
        return last

    def _lane(self, host: Worker, idle: list[float]) -> Lane:
        """A job that is late is taken to need as long again, and an overdue one never to end.

        Where items are uneven, a busy slot is counted on the less.
        """
        now, timing = self._now, self._timings[host.id]
        busy = [
            now + abs(flight.end - now) + self._stray(flight)
            for flight in self._last_flights[host.id]
            if now < flight.overdue_at
        ]
        return Lane(host.id, timing, idle + busy)

    def _stray(self, flight: _Flight) -> float:
        """How far its end may well be off."""
        return self._usual.unevenness * (flight.end - flight.start) / math.sqrt(flight.task.items)

    def _rivals(self) -> list[Lane]:
        """An idle slot counts while its host can still be on its way here.

        One that has asked since the call, or that missed the whole round before, is not coming.
        """
        now, situation = self._now, self._situation
        overdue = (flight.overdue_at for flight in self._flights if flight.overdue_at <= now)
        called_at = max([situation.called_at(0), *overdue])
        tasks = [*situation.waiting, *(flight.task for flight in self._flights)]
        items = max((task.items for task in tasks), default=1)
        grace = min(max(GRACE * self._usual.of(items), LEAST_GRACE_SECONDS), MOST_GRACE_SECONDS)
        able = (it for it in situation.others if it.is_expected and not it.record.is_missing)
        fastest = heapq.nsmallest(MAX_RIVALS, able, key=lambda it: self._timings[it.id].of(items))
        lanes, in_time = [], now < called_at + grace
        for host in fastest:
            is_coming = in_time and situation.called_at(1) <= host.seen_at < called_at
            if idle := is_coming * max(host.slots - len(self._last_flights[host.id]), 0):
                self._review(called_at + grace)
            lanes.append(self._lane(host, [now + COMING_SECONDS] * min(idle, len(tasks))))
        return lanes

    def _copies(self) -> list[Task]:
        """A job that is slow on two hosts is simply long, so none gets a second copy."""
        if not self._situation.allows_copies:
            return []
        attempts = Counter(flight.task.job for flight in self._flights)
        single = (flight for flight in self._flights if attempts[flight.task.job] == 1)
        return sorted(map(self._copy_of, single), key=lambda task: (-task.end_by, -task.items))

    def _copy_of(self, flight: _Flight) -> Task:
        if self._now >= flight.overdue_at:
            return flight.task
        worth_it = max(GAIN * (flight.end - flight.start), self._stray(flight), COMING_SECONDS)
        return flight.task._replace(end_by=flight.end - worth_it)

    def _to_queue(self, later: list[Placement]) -> list[Task]:
        """At most half of what is planned for it, so that the round's end stays open to others."""
        if not self._request.host.record.is_settled or len(self._situation.others) >= MAX_RIVALS:
            return []
        first = later[: len(later) // 2]
        return [each.task for each in first if each.start <= self._now + QUEUE_SECONDS]

    def _trial(self) -> list[Task]:
        host, situation = self._request.host, self._situation
        if host.running or not self._request.free:
            return []
        old_before, is_free = situation.called_at(RETRY_ROUNDS - 1), situation.allows_copies
        return [
            task
            for task in _smallest(situation.waiting, 1)
            if host.record.wants_trial(task.items, self._now, old_before, is_free=is_free)
        ]

    def _review(self, moment: float) -> None:
        if moment > self._now:
            self._review_at = min(self._review_at, moment)


def run_seconds(sizes: Iterable[int], slots: Sequence[Timing]) -> float:
    """For how long the busiest of these slots would be running a round's jobs."""
    alike = Counter(slots).items()
    lanes = [Lane(n, timing, [0] * count) for n, (timing, count) in enumerate(alike)]
    jobs: Counter[int] = Counter()
    longest = 0.0
    for _, lane, _, end in place((Task(0, items) for items in sizes), lanes):
        jobs[lane.host] += 1
        in_turn = math.ceil(jobs[lane.host] / len(lane.free_at))
        longest = max(longest, end - in_turn * lane.timing.overhead)
    return longest
