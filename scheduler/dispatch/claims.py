"""Choosing work for a host, by batch, and starting attempts on it."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import cast

from batchyard import wire
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import Batch, Job, JobState
from scheduler.boinc import signing
from scheduler.database.instances import link, new
from scheduler.database.writing import insert_all, save_all
from scheduler.dispatch import backlog, picking, queries
from scheduler.dispatch.backlog import Backlog
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host
from scheduler.policy import choosing, deadlines, targets
from scheduler.policy.choosing import Pick, Room
from scheduler.policy.facts import BatchFacts, HostFacts
from scheduler.policy.matching import Needs, Offer, misfit
from scheduler.policy.rules import Rules
from scheduler.regulation import facts
from scheduler.regulation.models import Regulation
from scheduler.rounds.planning import Plan
from scheduler.trust import openings, resting
from scheduler.trust.resting import Limits

PLENTY = 20
"""A batch with this many times the jobs that are picked from it has surely not run out since."""
MAX_PLANS = 8
"""Of more batches in rounds than this, the rest give a request their next jobs in order."""


class Choice:
    """The batch that each of a host's new attempts should come from. Nothing is locked yet."""

    def __init__(self, host: Host, regulation: Regulation, rules: Rules, gpu: str = "") -> None:
        """With ``gpu``, the work is for the host's GPUs of that kind, and not for its CPUs."""
        self.host, self.regulation, self.rules, self._gpu = host, regulation, rules, gpu
        self.picks: Counter[Pick] = Counter()
        self._order: list[Pick] = []
        self._facts: dict[int, BatchFacts] = {}
        self._limits: Limits | None = None
        self._withheld: Collection[int] = ()
        self._plans: dict[int, Plan] = {}
        self._reports: Sequence[wire.Report] = ()

    @cached_property
    def offer(self) -> Offer:
        return self.host.offer.of_device(self._gpu)

    @property
    def batch_ids(self) -> set[int]:
        return {each.batch for each in self._facts.values()}

    def review_seconds(self, now: datetime) -> float:
        """Until a round that has nothing more for the host may have something after all."""
        moments = (plan.portion.review_at for plan in self._plans.values())
        return min(moments, default=math.inf) - now.timestamp()

    def make(self, room: Room, news: int, now: datetime, reports: Sequence[wire.Report]) -> None:
        """Near a batch's end every job counts, so there the backlog is read afresh.

        A host's ``reports`` may change its limits, so they are then left to `claim`.
        """
        if not room.cpus and not room.ahead:
            return
        self._reports = reports
        self._limits = None if reports else resting.review(self.host, now)
        self._withheld = signing.withheld_batches() if self.host.targets else ()
        if kept := backlog.kept(news):
            self._choose(kept, room, now)
            unplanned = ((p.batch, n) for p, n in self.picks.items() if p.batch not in self._plans)
            if all(self._facts[pk].ready >= PLENTY * n for pk, n in unplanned):
                return
        self._choose(backlog.read(news, self.regulation, self.rules), room, now)

    def _can_run(self, batch: BatchFacts) -> bool:
        needs = cast(Needs, batch.kind)
        is_barred = batch.batch in self._withheld or self.host.pk in needs.barred
        return not (is_barred or needs.is_forbidden(self.rules) or misfit(needs, self.offer))

    def _is_worthwhile(self, batch: BatchFacts) -> bool:
        runs_on = cast(Needs, batch.kind).targets
        return not self._gpu or targets.is_worth_a_gpu(runs_on, batch.job_seconds)

    def _choose(self, waiting: Backlog, room: Room, now: datetime) -> None:
        limits = self._limits or Limits()
        copies = dict(queries.copies_wanted(self.host.pk)) if waiting.wants_copies else {}
        ready = {
            pk: waiting.batches[pk].ready - n
            for pk, n in limits.waiting.items()
            if pk in waiting.batches
        }
        if batches := [each for each in waiting.with_quorum() if self._can_run(each)]:
            ids = [batch.id for batch in batches]
            open_here = openings.Openings(self.host, ids, limits.avoided, self.rules, now)
            ready |= open_here.ready(batches)
            copies |= open_here.copies([pk for pk in ids if pk in copies])
        ready |= self._plan(waiting.planned(), room, limits, now)
        for pk in limits.of_batch.keys() & waiting.batches.keys():
            ready[pk] = min(ready.get(pk, waiting.batches[pk].ready), limits.of_batch[pk])
            copies.pop(pk, None)
        self._order = choosing.choose(
            self.host.facts,
            room,
            waiting.accounts(copies, ready),
            self.regulation.outlook,
            self.rules,
            now.timestamp(),
            can_run=self._can_run,
            worthwhile=self._is_worthwhile,
            limit=limits.in_all,
        )
        self.picks = Counter(self._order)
        self._facts = {pick.batch: waiting.batches[pick.batch] for pick in self.picks}

    def _plan(
        self, batches: list[BatchFacts], room: Room, limits: Limits, now: datetime
    ) -> dict[int, int]:
        """How many jobs each batch in rounds has for this host."""
        new = [each for each in batches if each.id not in self._plans and self._can_run(each)]
        for batch in random.sample(new, min(len(new), MAX_PLANS - len(self._plans))):
            plan = self._plans[batch.id] = Plan(batch, self.host, now)
            plan.make(room, self._reports, limits.avoided)
        return {pk: len(plan.portion.tasks) for pk, plan in self._plans.items()}

    def claim(self, books: Books, request_id: str) -> list[Attempt]:
        """Start attempts for the picks whose batches, now that they are locked, still have jobs."""
        if not self._order:
            return []
        limits = self._limits or resting.review(self.host, books.now)
        may_start = {pk for pk in self.batch_ids if _may_start(books, pk)}
        allowed = [pick for pick in self._order if self._facts[pick.batch].batch in may_start]
        order = list(_within(limits, allowed))
        books.load_plans({self._facts[pick.batch].batch for pick in order})
        rows = picking.rows(books, Counter(order), self._plans, limits, self.rules)
        started, host = [], self.host.facts
        for pick in order:
            if left := rows.get(pick):
                job, batch = left.pop(), books.batches[self._facts[pick.batch].batch]
                link(job, "batch", batch)
                batch.started_at = batch.started_at or books.now
                if job.state == JobState.WAITING:
                    move_job(job, JobMove.START)
                elif pick.batch in self._plans:
                    pick = Pick(pick.batch, copy=True)
                started.append(attempt := self._attempt(job, pick, host, request_id, books.now))
                if batch.quorum > 1:
                    openings.join_quorum(books, attempt)
        with_quorum = any(books.batches[pk].quorum > 1 for pk in may_start)
        save_all([attempt.job for attempt in started], ["state"] + ["lacking"] * with_quorum)
        insert_all(started)
        for pk, plan in self._plans.items():
            plan.note([attempt for attempt in started if attempt.job.batch_id == pk])
        return started

    def _attempt(
        self, job: Job, pick: Pick, host: HostFacts, request_id: str, now: datetime
    ) -> Attempt:
        seconds = now.timestamp()
        deadline = deadlines.job_deadline(
            self._facts[pick.batch],
            host,
            self.regulation.outlook,
            self.rules,
            seconds,
            resend=pick.copy or bool(job.losses or job.failures),
        )
        if longest := job.batch.plan.recipe.bounds.delay_seconds:
            deadline = min(deadline, seconds + longest)
        return new(
            Attempt,
            job=job,
            host=self.host,
            request_id=request_id,
            is_copy=pick.copy,
            target=self._target(job.batch),
            created_at=now,
            deadline=None if job.batch.is_pipeline else facts.moment(deadline),
            allowed_seconds=deadline - seconds,
        )

    def _target(self, batch: Batch) -> str:
        """An agent has no choice, so nothing is noted for it."""
        return (
            batch.version.definition.target_among(self.offer.targets) if self.host.targets else ""
        )


def _may_start(books: Books, pk: int) -> bool:
    batch = books.batches.get(pk)
    return batch is not None and batch.may_start(books.ledgers[batch.submitter_id])


def _within(limits: Limits, order: list[Pick]) -> Iterator[Pick]:
    left = dict(limits.of_batch)
    for pick in order[: limits.in_all]:
        if pick.batch in left:
            left[pick.batch] -= 1
        if left.get(pick.batch, 0) >= 0:
            yield pick
