"""Choosing work for a host, by batch, and claiming its rows, by index."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import datetime
from typing import cast

from batchyard import wire
from scheduler.batches import jobs
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import Batch, Job
from scheduler.database.instances import link, new
from scheduler.database.writing import insert_all, save_all
from scheduler.dispatch import backlog, queries
from scheduler.dispatch.backlog import Backlog
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host
from scheduler.policy import choosing, deadlines, targets
from scheduler.policy.choosing import Pick, Room
from scheduler.policy.facts import BatchFacts, HostFacts
from scheduler.policy.matching import Needs, misfit
from scheduler.policy.rules import Rules
from scheduler.regulation import facts
from scheduler.regulation.models import Regulation
from scheduler.site import background

PLENTY = 20
"""A batch with this many times the jobs that are picked from it has surely not run out since."""


class Choice:
    """The batch that each of a host's new attempts should come from. Nothing is locked yet."""

    def __init__(self, host: Host, regulation: Regulation, rules: Rules, gpu: str = "") -> None:
        """With ``gpu``, the work is for the host's GPUs of that kind, and not for its CPUs."""
        self.host, self.regulation, self.rules = host, regulation, rules
        offer = host.offer
        self.offer = replace(offer, targets=targets.for_device(offer.targets, gpu))
        self.picks: Counter[Pick] = Counter()
        self._order: list[Pick] = []
        self._facts: dict[int, BatchFacts] = {}

    def make(self, room: Room, news: int, now: datetime) -> None:
        """Near a batch's end every job counts, so there the backlog is read afresh."""
        if not room.cpus and not room.ahead:
            return
        if kept := backlog.kept(news):
            self._choose(kept, room, now)
            if all(self._facts[pick.batch].ready >= PLENTY * n for pick, n in self.picks.items()):
                return
        self._choose(backlog.read(news, self.regulation, self.rules), room, now)

    def _choose(self, waiting: Backlog, room: Room, now: datetime) -> None:
        copies = dict(queries.copies_wanted(self.host.pk)) if waiting.wants_copies else {}
        self._order = choosing.choose(
            self.host.facts,
            room,
            waiting.accounts(copies),
            self.regulation.outlook,
            self.rules,
            now.timestamp(),
            can_run=lambda batch: not misfit(cast(Needs, batch.kind), self.offer),
            limit=wire.MAX_ATTEMPTS,
        )
        self.picks = Counter(self._order)
        self._facts = {pick.batch: waiting.batches[pick.batch] for pick in self.picks}

    def claim(self, books: Books, request_id: str) -> list[Attempt]:
        """Start attempts for the picks whose batches, now that they are locked, still have jobs."""
        picks = {pick: count for pick, count in self.picks.items() if _may_start(books, pick)}
        books.load_plans({pick.batch for pick in picks})
        rows = _waiting_rows(books, picks) | _rows_to_copy(self.host, picks)
        started, host = [], self.host.facts
        for pick in self._order:
            if left := rows.get(pick):
                job, batch = left.pop(), books.batches[pick.batch]
                link(job, "batch", batch)
                batch.started_at = batch.started_at or books.now
                if not pick.copy:
                    move_job(job, JobMove.START)
                started.append(self._attempt(job, pick, host, request_id, books.now))
        save_all([attempt.job for attempt in started], ["state"])
        insert_all(started)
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
        return new(
            Attempt,
            job=job,
            host=self.host,
            request_id=request_id,
            is_copy=pick.copy,
            target=self._target(job.batch),
            created_at=now,
            deadline=facts.moment(deadline),
            allowed_seconds=deadline - seconds,
        )

    def _target(self, batch: Batch) -> str:
        """An agent has no choice, so nothing is noted for it."""
        return (
            batch.version.definition.target_among(self.offer.targets) if self.host.targets else ""
        )


def _may_start(books: Books, pick: Pick) -> bool:
    batch = books.batches.get(pick.batch)
    return batch is not None and batch.may_start(books.ledgers[batch.submitter_id])


def _by_pick(rows: list[Job], *, copy: bool) -> dict[Pick, list[Job]]:
    """Each batch's jobs, with the first at the end of its list."""
    found = defaultdict(list)
    for job in sorted(rows, key=lambda job: -job.index):
        found[job.batch_id].append(job)
    return {Pick(batch, copy): its_jobs for batch, its_jobs in found.items()}


def _waiting_rows(books: Books, picks: dict[Pick, int]) -> dict[Pick, list[Job]]:
    wanted = {pick.batch: count for pick, count in picks.items() if not pick.copy}
    for pk, count in wanted.items():
        _stock_up(books.batches[pk], count)
    return _by_pick(queries.ready_jobs.firsts(wanted), copy=False)


def _rows_to_copy(host: Host, picks: dict[Pick, int]) -> dict[Pick, list[Job]]:
    batches = {pick.batch for pick in picks if pick.copy}
    return _by_pick(queries.jobs_to_copy(host.pk, batches) if batches else [], copy=True)


def _stock_up(batch: Batch, count: int) -> None:
    if not batch.hooks_jobs:
        if batch.ready < count:
            jobs.add_window(batch)
    elif batch.ready - count < jobs.WINDOW // 2 and batch.cursor < batch.total:
        background.schedule("prepare_jobs", batch.pk)
