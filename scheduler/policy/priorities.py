"""Step 1: the order of batches, by logical end time."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import attrgetter

from scheduler.policy.facts import Account, BatchFacts, Outlook
from scheduler.policy.rules import Rules

ROUNDS_IN_A_SLICE = 10
"""Where jobs are short, so is a slice, and shares then hold over minutes as well as days."""
EXPRESS, PREPAID, IN_TURN = range(3)

Rank = tuple[int, float, float, int]
FIRST: Rank = (EXPRESS, -1, 0, 0)
_COPIES = attrgetter("copies_wanted")
_SIZE = attrgetter("cpus", "memory_bytes", "disk_bytes", "gpus")


def settled(clock: float | None, outlook: Outlook) -> float:
    """A newcomer starts level with those being served. Credit and debt are both bounded."""
    if clock is None:
        return outlook.clock
    return min(max(clock, outlook.clock - outlook.credit), outlook.clock + outlook.credit)


def charged(clock: float, work: float, share: float) -> float:
    return clock + work / share


def work_in_flight(account: Account) -> float:
    batches = account.batches
    return sum([live * b.held_work for b in batches if (live := b.running + b.copies_running)])


def logical_start(account: Account) -> float:
    """Running attempts count as half done, an estimate that goes when they end or are cancelled."""
    return charged(account.clock, work_in_flight(account) / 2, account.share)


def logical_end(start: float, work: float, share: float, outlook: Outlook) -> float:
    """The end of the work or of its next slice, so that a big batch is not always last."""
    return start + min(work / share, outlook.slice)


def own_order(
    account: Account,
    batches: Iterable[BatchFacts],
    express: Collection[int] = (),
    setups: Mapping[int, float] = {},
) -> list[BatchFacts]:
    """Small batches go first, but only until the submitter's clock has passed a big one's end.

    ``setups`` is the work that the host at hand would do before it could start each batch.
    """
    share = account.share
    ends = (
        (b, b.arrival + (b.waiting * b.job_work + setups.get(b.id, 0)) / share) for b in batches
    )
    keyed = [(-b.priority, b.id not in express, end, b.id, b) for b, end in ends]
    return [key[-1] for key in sorted(keyed)]


def express_batches(account: Account, outlook: Outlook) -> set[int]:
    """The submitter's smallest batches, as many as fit whole into a part of its share of cores.

    They skip the queue even when it is in debt. They are charged as usual, and cannot hold
    its full share, so cutting work into tiny batches gains nothing.
    """
    cpus = outlook.express_cpus * account.share
    express = set()
    sizes = [
        ((b.waiting + b.running + b.copies_running) * b.cpus, b.id)
        for b in account.batches
        if b.waiting <= cpus
    ]
    for size, pk in sorted(sizes):
        if (cpus := cpus - size) < 0:
            break
        express.add(pk)
    return express


class Queue:
    """A submitter's batches that have a job to give, in order, as one request goes through them."""

    __slots__ = (
        *("_account", "_backlog", "_express", "_giving"),
        *("_in_order", "_setups", "_start", "_works"),
    )

    def __init__(
        self, account: Account, outlook: Outlook, setups: Mapping[int, float] = {}
    ) -> None:
        self._setups = setups
        self._account, self._start = account, logical_start(account)
        self._express = express_batches(account, outlook)
        self._giving = [batch for batch in account.batches if batch.ready or batch.copies_wanted]
        self._works = [batch.waiting * batch.job_work for batch in self._giving]
        self._backlog = sum(self._works)
        self._in_order = False

    @property
    def batches(self) -> list[BatchFacts]:
        if not self._in_order:
            self._giving = own_order(self._account, self._giving, self._express, self._setups)
            self._in_order = True
        return self._giving

    def best_rank(self, outlook: Outlook) -> Rank:
        """No batch ranks better. With this, a request sorts only the queues that it reaches."""
        if self._in_order or self._express or not self._giving:
            return FIRST
        if any(map(_COPIES, self._giving)) or len(set(map(_SIZE, self._giving))) > 1:
            return FIRST  # What it offers depends on the host, and on the room at the time.
        share = self._account.share
        if charged(self._start, least := min(self._works), share) < outlook.clock:
            return PREPAID, least, 0, 0
        return IN_TURN, logical_end(self._start, self._backlog, share, outlook), -1, 0

    def rank(self, batch: BatchFacts, jobs: int, outlook: Outlook) -> Rank:
        """Lower goes first. ``jobs`` is how many the batch has left to give."""
        work, share = jobs * batch.job_work, self._account.share
        setup = self._setups.get(batch.id, 0)
        if batch.id in self._express:
            return EXPRESS, jobs, work + setup, batch.id
        if charged(self._start, work, share) < outlook.clock:
            # Credit covers it, so the shortest goes first.
            return PREPAID, work + setup, work, batch.id
        # The slice is of all that the submitter has waiting, however that is cut into batches.
        ahead = max(work, self._backlog) if batch.waiting else work
        # A host's setup is not charged. It puts a batch back by at most a slice, and only there.
        start = logical_end(self._start, setup, share, outlook) if setup else self._start
        return IN_TURN, logical_end(start, ahead, share, outlook), work, batch.id

    def advance(self, batch: BatchFacts, jobs: int = 1) -> None:
        self._start = charged(self._start, jobs * batch.job_work, self._account.share)
        self._backlog -= jobs * batch.job_work


def in_order(accounts: Iterable[Account], outlook: Outlook) -> list[int]:
    """The batches that have a job to give, in the order in which dispatch would reach them."""

    def ranked(queue: Queue) -> Iterator[tuple[Rank, int]]:
        for batch in queue.batches:
            yield queue.rank(batch, batch.waiting, outlook), batch.id
            queue.advance(batch, batch.waiting)

    return [pk for _, pk in heapq.merge(*(ranked(Queue(each, outlook)) for each in accounts))]


def pool_clock(accounts: Collection[Account], before: float) -> float:
    """The clock in the middle of the running work. It never goes back."""
    weights = sorted((account.clock, work_in_flight(account)) for account in accounts)
    half = sum(weight for _, weight in weights) / 2
    for clock, weight in weights:
        if weight and (half := half - weight) <= 0:
            return max(clock, before)
    return before


def slice_seconds(accounts: Collection[Account], rules: Rules) -> float:
    known = [b.job_seconds for a in accounts for b in a.batches if b.usual_turnaround is not None]
    return min(rules.slice_seconds, ROUNDS_IN_A_SLICE * max(known, default=rules.slice_seconds))
