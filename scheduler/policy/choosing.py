"""Steps 3 and 4: the jobs that a host gets when it asks."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from scheduler.policy import priorities
from scheduler.policy.facts import Account, BatchFacts, HostFacts, Outlook
from scheduler.policy.rules import Rules

MAX_BATCHES = 20
"""Batches served in one request, which bounds the rows that the request locks."""
RELIABLE = 0.7


@dataclass(frozen=True, slots=True)
class Room:
    """What a host has free now, and how many jobs it wants queued beyond that."""

    cpus: int
    memory_bytes: int
    ahead: int = 0

    def holds(self, batch: BatchFacts) -> bool:
        return batch.cpus <= self.cpus and batch.memory_bytes <= self.memory_bytes

    def after(self, batch: BatchFacts) -> "Room":
        if not self.holds(batch):
            return replace(self, ahead=self.ahead - 1)
        return Room(self.cpus - batch.cpus, self.memory_bytes - batch.memory_bytes, self.ahead)


@dataclass(frozen=True, slots=True)
class Pick:
    """One job of a batch: a waiting one, or a copy of one that runs elsewhere."""

    batch: int
    copy: bool = False


def too_long(batch: BatchFacts, host: HostFacts) -> bool:
    return 0 < host.longest_job < batch.job_seconds / host.speed


def suits(batch: BatchFacts, host: HostFacts, now: float) -> bool:
    """The host can finish a job by the deadline with its owner's slack, and it is worth its while."""
    end = now + host.turnaround(batch.job_seconds) + host.min_slack
    in_time = batch.deadline is None or end <= batch.deadline
    return in_time and batch.job_seconds / host.speed >= host.shortest_job


def is_of_use(batch: BatchFacts, host: HostFacts, rules: Rules, now: float) -> bool:
    """A host with nothing that suits it takes this, unless faster ones would surely overtake it."""
    left = float("inf") if batch.deadline is None else batch.deadline - now
    return host.turnaround(batch.job_seconds) <= rules.lateness_factor * max(
        left, rules.min_deadline_seconds
    )


class _Choice:
    """One request's picks so far."""

    def __init__(self, accounts: Collection[Account], outlook: Outlook, room: Room) -> None:
        self.accounts, self.outlook, self.room = accounts, outlook, room
        self.picks: list[Pick] = []
        self._taken: Counter[Pick] = Counter()
        self._batches: set[int] = set()
        self._starts: dict[int, float] = {}

    def fill(self, wanted: Callable[[BatchFacts], bool], copies: bool, limit: int) -> None:
        """Take from the batch with the earliest logical end, again and again."""
        heap = []
        for account in self.accounts:
            offers = self._offers(account, wanted, copies)
            if first := next(offers, None):
                heap.append((*first, offers))
        heapq.heapify(heap)
        while heap and len(self.picks) < limit and (self.room.cpus or self.room.ahead):
            *_, offers = heapq.heappop(heap)
            if following := next(offers, None):
                heapq.heappush(heap, (*following, offers))

    def _offers(
        self, account: Account, wanted: Callable[[BatchFacts], bool], copies: bool
    ) -> Iterator[tuple[float, float, int]]:
        """Yield the rank of the submitter's next job. Being resumed means that its turn has come."""
        batches = [b for b in priorities.own_order(account) if b.ready or b.copies_wanted]
        for batch in filter(wanted, batches):
            if account.id not in self._starts:
                self._starts[account.id] = priorities.logical_start(account)
            for pick, count in (
                (Pick(batch.id, copy=True), batch.copies_wanted if copies else 0),
                (Pick(batch.id), batch.ready),
            ):
                while self._taken[pick] < count and self._has_room(batch, pick):
                    jobs = count if pick.copy else batch.waiting
                    work = (jobs - self._taken[pick]) * batch.job_work
                    start = self._starts[account.id]
                    end = priorities.logical_end(start, work, account.share, self.outlook)
                    yield end, work, account.id
                    if self._has_room(batch, pick):
                        self._take(account, batch, pick)

    def _has_room(self, batch: BatchFacts, pick: Pick) -> bool:
        may_join = batch.id in self._batches or len(self._batches) < MAX_BATCHES
        # A copy is to run at once, so it is never queued.
        return may_join and (self.room.holds(batch) or (self.room.ahead > 0 and not pick.copy))

    def _take(self, account: Account, batch: BatchFacts, pick: Pick) -> None:
        self.room = self.room.after(batch)
        self.picks.append(pick)
        self._taken[pick] += 1
        self._batches.add(batch.id)
        start = self._starts[account.id]
        self._starts[account.id] = priorities.charged(start, batch.job_work, account.share)


def choose(
    host: HostFacts,
    room: Room,
    accounts: Collection[Account],
    outlook: Outlook,
    rules: Rules,
    now: float,
    *,
    can_run: Callable[[BatchFacts], bool] = lambda batch: True,
    limit: int = 500,
) -> list[Pick]:
    """First what suits the host, then whatever else it can usefully do, each in order of rank.

    ``can_run`` holds the hard conditions: platform, reach, the owner's choice of apps and so on.
    """
    choice = _Choice(accounts, outlook, room)
    reliable = host.reliability >= RELIABLE

    def possible(batch: BatchFacts) -> bool:
        return can_run(batch) and not too_long(batch, host)

    def preferred(batch: BatchFacts) -> bool:
        # A batch with only copies to give is late already, and asks for speed alone.
        return possible(batch) and (not batch.ready or suits(batch, host, now))

    choice.fill(preferred, reliable and host.pace >= outlook.fast_pace, limit)
    if len(choice.picks) < limit and (choice.room.cpus or choice.room.ahead):
        fair = reliable and host.pace * rules.lateness_factor >= outlook.fast_pace
        choice.fill(lambda b: possible(b) and is_of_use(b, host, rules, now), fair, limit)
    return choice.picks
