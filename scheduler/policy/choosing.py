"""Steps 3 and 4: the jobs that a host gets when it asks."""

import heapq
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from scheduler.policy import locality
from scheduler.policy.facts import Account, BatchFacts, Drain, HostFacts, Outlook
from scheduler.policy.lifetimes import fits_lifetime
from scheduler.policy.priorities import Queue, Rank
from scheduler.policy.rules import Rules
from scheduler.policy.sizes import Size

MAX_BATCHES = 20
"""Batches served in one request, which bounds the rows that the request locks."""
RELIABLE = 0.7
BACKFILL_MARGIN = 1.25
"""A job may use room that is being made if this many times its usual time is left."""


@dataclass(frozen=True, slots=True)
class Room:
    """What a host has free now, and how many jobs it wants queued beyond that.

    A host that must stop in ``seconds`` has room only for jobs that are shorter, or resumable.
    """

    cpus: int
    memory_bytes: int
    ahead: int = 0
    disk_bytes: float = math.inf
    gpus: int = 0
    seconds: float = math.inf

    def holds(self, batch: BatchFacts) -> bool:
        return (
            batch.cpus <= self.cpus
            and batch.memory_bytes <= self.memory_bytes
            and batch.disk_bytes <= self.disk_bytes
            and batch.gpus <= self.gpus
        )

    def without(self, kept: Size) -> "Room":
        """What is left beside ``kept``. Nothing is queued, since that would start in its place."""
        return Room(
            max(self.cpus - int(kept.cpus), 0),
            max(self.memory_bytes - int(kept.memory_bytes), 0),
            disk_bytes=max(self.disk_bytes - kept.disk_bytes, 0),
            gpus=max(self.gpus - int(kept.gpus), 0),
        )

    def after(self, batch: BatchFacts) -> "Room":
        if not self.holds(batch):
            ahead = self.ahead - 1
            return Room(
                self.cpus, self.memory_bytes, ahead, self.disk_bytes, self.gpus, self.seconds
            )
        return Room(
            self.cpus - batch.cpus,
            self.memory_bytes - batch.memory_bytes,
            self.ahead,
            self.disk_bytes - batch.disk_bytes,
            self.gpus - batch.gpus,
            self.seconds,
        )


@dataclass(frozen=True, slots=True)
class Pick:
    """One job of a batch: a waiting one, or a copy of one that runs elsewhere."""

    batch: int
    copy: bool = False


def too_long(batch: BatchFacts, host: HostFacts) -> bool:
    """For the owner's longest job. Nothing stops a job then, so being resumable is no help."""
    return 0 < host.longest_job < batch.job_seconds / host.speed and not batch.awaits_trial


def suits(batch: BatchFacts, host: HostFacts, now: float) -> bool:
    """The host can end a job by the deadline with its owner's slack, and it is worth its while."""
    end = now + host.turnaround(batch.job_seconds) + host.min_slack
    in_time = batch.deadline is None or not now < batch.deadline < end  # A passed one bars nobody.
    return in_time and batch.job_seconds / host.speed >= host.shortest_job


def is_of_use(batch: BatchFacts, host: HostFacts, rules: Rules, now: float) -> bool:
    """A host that nothing suits takes this, unless faster ones would surely overtake it."""
    left = float("inf") if batch.deadline is None else batch.deadline - now
    return host.turnaround(batch.job_seconds) <= rules.lateness_factor * max(
        left, rules.min_deadline_seconds
    )


def awaits_plan(batch: BatchFacts, host: HostFacts, outlook: Outlook, rules: Rules) -> bool:
    """Until a new batch has a deadline, a slow host must not win it just by asking first."""
    t90 = max(batch.job_seconds / outlook.pace_90, rules.min_deadline_seconds)
    slow = host.turnaround(batch.job_seconds) > rules.lateness_factor * t90
    return batch.deadline is None and slow


_Test = Callable[[BatchFacts], bool]
_Offer = tuple[BatchFacts, bool]
"""A submitter's next job: its batch, and whether it is a copy."""


class _Choice:
    """One request's picks so far."""

    def __init__(
        self, host: HostFacts, room: Room, outlook: Outlook, rules: Rules, now: float, limit: int
    ) -> None:
        self.host, self.room, self.limit = host, room, limit
        self.outlook, self.rules, self.now = outlook, rules, now
        self.picks: list[Pick] = []
        self.setups: Mapping[int, float] = {}  # Seconds, by batch, if the host lacks its wants.
        self._taken: dict[int, list[int]] = {}  # Of each batch: waiting jobs, then copies.
        self._asked_ahead = room.ahead
        self._queued_seconds = 0.0  # Until the host has worked off the picks that it must queue.
        self._kept: Size | None = None  # For wide jobs, and for stages.
        self._backfill_seconds = 0.0

    @property
    def is_open(self) -> bool:
        return len(self.picks) < self.limit and bool(self.room.cpus or self.room.ahead)

    def open_with(
        self, batches: Collection[BatchFacts], queues: Sequence[Queue], possible: _Test
    ) -> None:
        """What goes before all ranks: stages for which others wait, or else a drain's jobs."""
        if any(batch.is_called and batch.only_on == self.host.id for batch in batches):
            self.fill(queues, lambda batch: batch.is_called and possible(batch), copies=False)
        elif drain := self.outlook.drain_of(self.host.id, self.now):
            self._serve(drain, queues, possible)

    def _serve(self, drain: Drain, queues: Sequence[Queue], possible: _Test) -> None:
        """Wide jobs go first, whatever their rank, and the room that more of them need is kept."""
        is_held = drain.held_until is not None

        def is_wide(batch: BatchFacts) -> bool:
            return batch.id == drain.batch or (is_held and batch.size.covers(drain.job))

        wide = {b.id: b for q in queues for b in q.batches if is_wide(b) and possible(b)}
        if self.room.cpus >= self.host.cpus:  # There is nothing left to wait for.
            wide = {pk: batch for pk, batch in wide.items() if self.room.holds(batch)}
        limit, ahead = self.limit, self.room.ahead
        if not is_held:
            self.limit, self.room = min(limit, max(drain.jobs, 1)), replace(self.room, ahead=0)
        self.fill(queues, lambda batch: batch.id in wide, copies=False)
        if not is_held:
            self.limit, self.room = limit, replace(self.room, ahead=ahead)
        if waiting := sum(batch.ready for batch in wide.values()) - len(self.picks):
            self._kept = drain.job.times(min(max(drain.jobs - len(self.picks), 0), waiting))
            self._backfill_seconds = drain.backfill_until - self.now

    def fill(self, queues: Sequence[Queue], wanted: _Test, *, copies: bool) -> None:
        """Take the best-ranked job, again and again."""
        heap: list[tuple[Rank, int, _Offer | None]]
        heap = [(queue.best_rank(self.outlook), n, None) for n, queue in enumerate(queues)]
        heapq.heapify(heap)
        offers: dict[int, Iterator[tuple[Rank, _Offer]]] = {}
        while heap and self.is_open:
            _, n, offer = heapq.heappop(heap)
            if not offer:
                offers[n] = self._offers(queues[n], wanted, copies)
            elif self._has_room(offer[0]):  # Other picks may have taken it since the offer.
                self._take(queues[n], *offer)
            if self.is_open and (ranked := next(offers[n], None)):
                heapq.heappush(heap, (ranked[0], n, ranked[1]))

    def _offers(self, queue: Queue, wanted: _Test, copies: bool) -> Iterator[tuple[Rank, _Offer]]:
        """Room only shrinks, so a batch that has been passed over need not be looked at again."""
        for batch in queue.batches:
            if not self._has_room(batch) or not wanted(batch):
                continue
            ready, copies_wanted = batch.ready, batch.copies_wanted if copies else 0
            if setup := self.setups.get(batch.id):
                ready = min(ready, batch.waiting - locality.left_to_holders(batch, setup, self.now))
                copies_wanted *= locality.may_copy(batch, setup)
            while self._has_room(batch):
                sent, copied = self._taken.get(batch.id, (0, 0))
                if copied < copies_wanted:
                    copy, jobs = True, batch.copies_wanted - copied
                elif sent < ready:
                    copy, jobs = False, batch.waiting - sent
                else:
                    break
                yield queue.rank(batch, jobs, self.outlook), (batch, copy)

    def _has_room(self, batch: BatchFacts) -> bool:
        if len(self._taken) >= MAX_BATCHES and batch.id not in self._taken:
            return False
        if batch.only_on is not None:  # When its turn comes, it takes room or has room kept.
            return batch.only_on == self.host.id and batch.id not in self._taken
        if self._kept is not None and not self._may_backfill(batch):
            return self.room.without(self._kept).holds(batch)
        # A host queues only while its jobs are short, and puts a copy first.
        return self.room.holds(batch) or (self.room.ahead > 0 and self._may_queue(batch))

    def _may_backfill(self, batch: BatchFacts) -> bool:
        """Only results are believed, or an understated time would win the room."""
        needed = BACKFILL_MARGIN * self.host.turnaround(batch.job_seconds)
        return batch.usual_turnaround is not None and needed <= self._backfill_seconds

    def _may_queue(self, batch: BatchFacts) -> bool:
        """An agent starts what fits, so narrow jobs would pass a few wide ones again and again."""
        host, narrowest = self.host, self.outlook.narrowest
        are_few = host.is_agent and 0 < batch.waiting <= self._asked_ahead
        if are_few and narrowest and batch.size.is_wide(host.size, narrowest):
            return False
        if self.room.seconds == math.inf:
            return True
        starts_in = self._queued_seconds + host.turnaround(batch.job_seconds)
        return fits_lifetime(batch, self.room.seconds - starts_in, self.rules, host.pace)

    def _take(self, queue: Queue, batch: BatchFacts, copy: bool) -> None:
        if batch.only_on and not self.room.without(kept := self._kept or Size()).holds(batch):
            if self.room.cpus < self.host.cpus:  # Else there is nothing to wait for.
                self._kept, self._backfill_seconds = kept.plus(batch.size), 0
            self._taken[batch.id] = [1, 0]
            return
        if not self.room.holds(batch):
            self._queued_seconds += self.host.turnaround(batch.job_work) / max(self.host.cpus, 1)
        self.room = self.room.after(batch)
        self.picks.append(Pick(batch.id, copy))
        self._taken.setdefault(batch.id, [0, 0])[copy] += 1
        queue.advance(batch)


def choose(
    host: HostFacts,
    room: Room,
    accounts: Collection[Account],
    outlook: Outlook,
    rules: Rules,
    now: float,
    *,
    can_run: Callable[[BatchFacts], bool] = lambda batch: True,
    worthwhile: Callable[[BatchFacts], bool] = lambda batch: True,
    limit: int = 500,
) -> list[Pick]:
    """First what suits the host, then whatever else it can usefully do, each in order of rank.

    ``can_run`` holds the hard conditions: platform, reach, the owner's choice of apps and so on.
    A batch that is not ``worthwhile`` for the device that asks does not suit it.
    """
    choice = _Choice(host, room, outlook, rules, now, limit)
    unusual = [b for account in accounts for b in account.batches if b.wants or b.is_called]
    wanting = [batch for batch in unusual if batch.wants]
    choice.setups = {batch.id: locality.setup_seconds(batch, host) for batch in wanting}
    setup_work = {batch.id: choice.setups[batch.id] * batch.cpus for batch in wanting}
    queues = [Queue(account, outlook, setup_work) for account in accounts]
    verdicts: dict[int, bool] = {}
    reliable = host.reliability >= RELIABLE

    def is_possible(batch: BatchFacts) -> bool:
        barred = too_long(batch, host) or awaits_plan(batch, host, outlook, rules)
        if batch.wants:
            to_fetch = locality.bytes_to_fetch(batch.wants, host.holdings)
            barred |= to_fetch > room.disk_bytes
        in_time = room.seconds == math.inf or fits_lifetime(batch, room.seconds, rules, host.pace)
        is_placed = bool(batch.only_on)  # Then placement has judged the host.
        return (is_placed or (in_time and not barred)) and can_run(batch)

    def possible(batch: BatchFacts) -> bool:
        if (verdict := verdicts.get(batch.id)) is None:
            verdict = verdicts[batch.id] = is_possible(batch)
        return verdict

    def preferred(batch: BatchFacts) -> bool:
        # A batch with only copies to give is late already, and asks for speed alone.
        if not possible(batch):
            return False
        is_for_any = not batch.ready or bool(batch.only_on)
        return is_for_any or (suits(batch, host, now) and worthwhile(batch))

    def useful(batch: BatchFacts) -> bool:
        return possible(batch) and is_of_use(batch, host, rules, now)

    choice.open_with(unusual, queues, possible)
    choice.fill(queues, preferred, copies=reliable and host.pace >= outlook.fast_pace)
    if choice.is_open:
        fast_enough = host.pace * rules.lateness_factor >= outlook.fast_pace
        choice.fill(queues, useful, copies=reliable and fast_enough)
    return choice.picks
