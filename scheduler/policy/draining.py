"""Which hosts make room for wide jobs. Narrow ones would otherwise take each core as it frees.

The regulator calls `plan`, and `choosing` applies the drain of the host that asks.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from scheduler.policy import priorities
from scheduler.policy.choosing import too_long
from scheduler.policy.facts import Account, AttemptFacts, BatchFacts, Drain, HostFacts, Outlook
from scheduler.policy.loads import Load
from scheduler.policy.rules import Rules
from scheduler.policy.sizes import Size

LEASE = 900
"""A drain lapses this long after the last pass, so that no host idles for want of a regulator."""
GRACE = 60
IMPATIENCE = 0.25
"""In choosing a host, a core that a wide job waits for counts as this much of an idle one."""
SHORTLIST = 40
"""The hosts that are looked at closely for a batch: those with the least work left on each core."""
TRIES = 20
"""The searches for a host in one pass, beyond those that start a drain."""


@dataclass(frozen=True)
class Fleet:
    """The hosts that are online, and whether one of them can run a kind of batch."""

    hosts: Mapping[int, HostFacts]
    fits: Callable[[Any, int], bool] = lambda kind, host: True


def plan(
    accounts: Collection[Account],
    attempts: Mapping[int, Sequence[AttemptFacts]],
    fleet: Fleet,
    outlook: Outlook,
    rules: Rules,
    now: float,
) -> Outlook:
    """The ``outlook``, with the drains from now on in place of those of the last pass."""
    planner = _Planner(accounts, attempts, fleet, outlook, rules, now)
    for drain in outlook.drains:
        planner.review(drain)
    planner.start_drains()
    return replace(
        outlook,
        narrowest=planner.narrowest,
        drains=tuple(planner.drains.values()),
        next_turns=tuple(planner.next_turns.items()),
    )


class _Planner:
    def __init__(
        self,
        accounts: Collection[Account],
        attempts: Mapping[int, Sequence[AttemptFacts]],
        fleet: Fleet,
        outlook: Outlook,
        rules: Rules,
        now: float,
    ) -> None:
        self._accounts, self._attempts, self._fleet = accounts, attempts, fleet
        self._outlook, self._rules, self._now = outlook, rules, now
        self._batches = {b.id: b for account in accounts for b in account.batches}
        self._owners = {b.id: account for account in accounts for b in account.batches}
        self._passed_over: set[int] = set()
        self.drains: dict[int, Drain] = {}  # By host.
        self.narrowest = Size.least(batch.size for batch in self._batches.values())
        self.next_turns = self._next_turns()

    def _next_turns(self) -> dict[int, float]:
        """Wide jobs may go out of turn as small batches do, in a part of their submitter's share.

        A job that is wider than that part is paid for afterwards, by a wait.
        """
        turns = dict(self._outlook.next_turns)
        for account in self._accounts:
            wide = [
                (attempt.sent_at, batch.cpus)
                for batch in account.batches
                if batch.size != self.narrowest
                for attempt in self._attempts.get(batch.id, ())
                if self._is_wide(batch, attempt.host)
            ]
            if wide and (allowed := self._outlook.express_cpus * account.share):
                since, cpus = min(wide)[0], sum(cpus for _, cpus in wide)
                paid_at = since + (self._now - since + 1) * cpus / allowed
                turns[account.id] = max(turns.get(account.id, 0), paid_at)
        return {pk: at for pk, at in turns.items() if at > self._now}

    def review(self, drain: Drain) -> None:
        """Carry a drain on, unless it has served its purpose or cannot."""
        batch = self._batches.get(drain.batch)
        if not batch or not batch.ready or len(self.drains) >= self._rules.drain_hosts:
            return
        if drain.host not in self._fleet.hosts or not self._fleet.fits(batch.kind, drain.host):
            return
        load, held_until = self._loads[drain.host], drain.held_until
        if held_until is None and (load.holds(batch) or load.was_sent(batch, drain.since)):
            held_until = self._now + (self._rules.wide_hold_seconds if drain.in_turn else 0)
        if held_until is None and load.was_refilled(batch, drain.backfill_until + GRACE):
            self._passed_over.add(drain.host)  # Dispatch knows better: it cannot run the job.
        elif held_until is None:
            until = min(drain.backfill_until, load.surely_busy_until(batch))  # It is never put off.
            self._keep(replace(drain, backfill_until=until), load, batch)
        elif self._now < held_until:
            self._keep(replace(drain, backfill_until=0, held_until=held_until), load, batch)

    def start_drains(self) -> None:
        """A host at a time, for the submitter with the fewest who is furthest behind."""
        queues = {a.id: queue for a in self._accounts if (queue := self._wanting_room(a))}
        tries = TRIES if self._rules.drain_hosts else 0
        while queues and tries:
            counts = Counter(self._owners[drain.batch].id for drain in self.drains.values())
            pk = min(queues, key=lambda pk: (counts[pk], self._starts[pk], pk))
            is_full = len(self.drains) >= self._rules.drain_hosts
            if is_full and (counts[pk] or max(counts.values()) < 2):
                return
            batch = queues[pk][0]
            if self._uncovered(batch) > 0:
                if self._start(batch, may_jump=not counts[pk]):
                    if is_full:
                        self._release_one(counts.most_common(1)[0][0])
                    continue
                tries -= 1
            del queues[pk][0]
            if not queues[pk]:
                del queues[pk]

    def _wanting_room(self, account: Account) -> list[BatchFacts]:
        """A stage has its host already, and `choosing` keeps room for it there."""
        batches = [b for b in account.batches if b.ready and b.size != self.narrowest]
        wide = [b for b in batches if not b.only_on and self._is_wide_somewhere(b)]
        return priorities.own_order(account, wide)

    def _is_wide_somewhere(self, batch: BatchFacts) -> bool:
        job, narrowest = batch.size, self.narrowest
        return job.is_wide(self._leanest_core, narrowest) and any(
            host.covers(job) and job.is_wide(host, narrowest) for host in self._host_sizes
        )

    def _uncovered(self, batch: BatchFacts) -> int:
        """The waiting jobs for which no room is on its way. An overdue host is not counted on."""
        drains = [drain for drain in self.drains.values() if drain.batch == batch.id]
        return batch.ready - sum(max(d.jobs, 1) for d in drains if not self._is_overdue(d))

    def _is_overdue(self, drain: Drain) -> bool:
        expected = drain.expected_at - drain.since
        return drain.held_until is None and self._now - drain.since > 2 * expected + GRACE

    def _start(self, batch: BatchFacts, *, may_jump: bool) -> bool:
        if not (loads := list(islice(self._candidates(batch), SHORTLIST))):
            return False
        load = min(
            loads, key=lambda each: (each.host.id in self._passed_over, self._cost(each, batch))
        )
        in_turn = self._is_in_turn(batch, load.host)
        if not in_turn and not (may_jump and self._may_go_out_of_turn(batch)):
            return False
        drain = Drain(
            host=load.host.id,
            batch=batch.id,
            job=batch.size,
            since=self._now,
            expected_at=self._now + self._outlay(load, batch)[0],
            backfill_until=load.surely_busy_until(batch),
            in_turn=in_turn,
        )
        self._keep(drain, load, batch)
        return True

    def _keep(self, drain: Drain, load: Load, batch: BatchFacts) -> None:
        most = min(self._uncovered(batch), batch.ready if drain.in_turn else 1)
        jobs = min(self._places(load, batch), max(most, 1))
        lapses_at = min(self._now + LEASE, drain.held_until or math.inf)
        self.drains[drain.host] = replace(drain, jobs=jobs, lapses_at=lapses_at)

    def _release_one(self, account: int) -> None:
        """Of a submitter who has several, so that they cannot keep every other one waiting."""
        theirs = [d for d in self.drains.values() if self._owners[d.batch].id == account]
        del self.drains[max(theirs, key=lambda drain: drain.expected_at).host]

    def _candidates(self, batch: BatchFacts) -> Iterator[Load]:
        for load in self._emptiest_first:
            host = load.host
            fits = load.size.covers(batch.size) and self._fleet.fits(batch.kind, host.id)
            is_free = host.id not in self.drains
            if fits and is_free and self._is_wide(batch, host) and not too_long(batch, host):
                yield load

    def _places(self, load: Load, batch: BatchFacts) -> int:
        """For how many more jobs the host may drain. One job may always have all that it needs."""
        most = max(batch.size.times_in(load.size, self._rules.drain_fraction), 1)
        return max(most - load.count(batch), 0)

    def _outlay(self, load: Load, batch: BatchFacts) -> tuple[float, float]:
        """The seconds until there is room for a job, and the seconds of cores that idle by then."""
        if self._places(load, batch):
            return load.draining_for(batch)
        return load.until_one_ends(batch), 0

    def _cost(self, load: Load, batch: BatchFacts) -> float:
        """The work that is lost, and a part of that which the wide job might have done sooner."""
        wait, idle = self._outlay(load, batch)
        ends_in = wait + load.host.turnaround(batch.job_seconds)
        return idle * load.host.speed + IMPATIENCE * batch.cpus * ends_in

    def _is_in_turn(self, batch: BatchFacts, host: HostFacts) -> bool:
        """Whether narrow jobs in its place would get the host, now or within a slice."""

        def compete(each: BatchFacts) -> bool:
            return bool(each.ready) and self._fleet.fits(each.kind, host.id)

        owner = self._owners[batch.id]
        own = priorities.own_order(owner, filter(compete, owner.batches))
        if not all(self._is_wide(each, host) for each in own[: own.index(batch)]):
            return False
        promised = [d for d in self.drains.values() if self._owners[d.batch] is owner]
        work = sum(drain.jobs * self._batches[drain.batch].job_work for drain in promised)
        turn = priorities.charged(self._starts[owner.id], work, owner.share) - self._outlook.slice
        behind = (a for a in self._accounts if a is not owner and self._starts[a.id] < turn)
        return not any(compete(each) for account in behind for each in account.batches)

    def _may_go_out_of_turn(self, batch: BatchFacts) -> bool:
        return self._outlook.express_cpus > 0 and self._owners[batch.id].id not in self.next_turns

    def _is_wide(self, batch: BatchFacts, host: HostFacts) -> bool:
        return batch.size.is_wide(host.size, self.narrowest)

    # Most passes have no wide job, and need none of these.

    @cached_property
    def _starts(self) -> dict[int, float]:
        return {account.id: priorities.logical_start(account) for account in self._accounts}

    @cached_property
    def _host_sizes(self) -> set[Size]:
        return {host.size for host in self._fleet.hosts.values() if host.is_agent and host.cpus}

    @cached_property
    def _leanest_core(self) -> Size:
        """The least that comes with a core, on any host."""
        return Size.least(host.times(1 / host.cpus) for host in self._host_sizes)

    @cached_property
    def _loads(self) -> dict[int, Load]:
        running = defaultdict(list)
        for batch in self._batches.values():
            for attempt in self._attempts.get(batch.id, ()):
                running[attempt.host.id].append((batch, attempt))
        return {pk: Load(host, running[pk], self._now) for pk, host in self._fleet.hosts.items()}

    @cached_property
    def _emptiest_first(self) -> list[Load]:
        agents = (load for load in self._loads.values() if load.host.is_agent)
        return sorted(agents, key=lambda load: load.seconds_for_each_core)
