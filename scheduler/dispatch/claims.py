"""Choosing work for a host, by batch, and claiming its rows, by index."""

from collections import Counter, defaultdict
from datetime import datetime

from django.db.models import Count, QuerySet

from batchyard import wire
from scheduler.batches import jobs
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import Batch, Job, JobState
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host
from scheduler.policy import choosing, deadlines
from scheduler.policy.choosing import Pick, Room
from scheduler.policy.facts import BatchFacts, HostFacts
from scheduler.policy.matching import misfit
from scheduler.policy.rules import Rules
from scheduler.regulation import facts
from scheduler.regulation.models import CopyRequest, Regulation
from scheduler.site import background


class Choice:
    """The batch that each of a host's new attempts should come from. Nothing is locked yet."""

    def __init__(self, host: Host, regulation: Regulation, rules: Rules) -> None:
        self.host, self.regulation, self.rules = host, regulation, rules
        self.picks: list[Pick] = []
        self._facts: dict[int, BatchFacts] = {}

    def make(self, room: Room, now: datetime) -> None:
        if not room.cpus and not room.ahead:
            return
        batches, offer = {batch.pk: batch for batch in facts.open_batches()}, self.host.offer
        if not batches:
            return
        requests = CopyRequest.objects.open_to(self.host.pk)
        copies = dict(requests.values_list("batch").annotate(Count("pk")))
        accounts = facts.accounts(batches.values(), self.regulation, self.rules, copies)
        self._facts = {batch.id: batch for account in accounts for batch in account.batches}
        self.picks = choosing.choose(
            self.host.facts,
            room,
            accounts,
            self.regulation.outlook,
            self.rules,
            now.timestamp(),
            can_run=lambda batch: not misfit(batches[batch.id].needs, offer),
            limit=wire.MAX_ATTEMPTS,
        )

    def claim(self, books: Books, request_id: str) -> list[Attempt]:
        """Start attempts for the picks whose batches, now that they are locked, still have jobs."""
        picks = [pick for pick in self.picks if _may_start(books, pick)]
        rows = _waiting_rows(books, picks) | _rows_to_copy(self.host, picks)
        started, host = [], self.host.facts
        for pick in (pick for pick in picks if rows.get(pick)):
            job = rows[pick].pop()
            job.batch = batch = books.batches[pick.batch]
            batch.started_at = batch.started_at or books.now
            if not pick.copy:
                move_job(job, JobMove.START)
            started.append(self._attempt(job, pick, host, request_id, books.now))
        claimed = Job.objects.filter(pk__in=[attempt.job_id for attempt in started])
        claimed.update(state=JobState.RUNNING)
        return Attempt.objects.bulk_create(started)

    def _attempt(
        self, job: Job, pick: Pick, host: HostFacts, request_id: str, now: datetime
    ) -> Attempt:
        deadline = deadlines.job_deadline(
            self._facts[pick.batch],
            host,
            self.regulation.outlook,
            self.rules,
            now.timestamp(),
            resend=pick.copy or bool(job.losses or job.failures),
        )
        return Attempt(
            job=job,
            host=self.host,
            request_id=request_id,
            is_copy=pick.copy,
            created_at=now,
            deadline=facts.moment(deadline),
            allowed_seconds=deadline - now.timestamp(),
        )


def _may_start(books: Books, pick: Pick) -> bool:
    batch = books.batches.get(pick.batch)
    return batch is not None and batch.may_start(books.ledgers[batch.submitter_id])


def _by_pick(rows: QuerySet[Job], *, copy: bool) -> dict[Pick, list[Job]]:
    """Each batch's jobs, with the first at the end of its list."""
    found = defaultdict(list)
    for job in sorted(rows, key=lambda job: -job.index):
        found[Pick(job.batch_id, copy)].append(job)
    return found


def _waiting_rows(books: Books, picks: list[Pick]) -> dict[Pick, list[Job]]:
    wanted = Counter(pick.batch for pick in picks if not pick.copy)
    if not (firsts := [_first_ready(books.batches[pk], count) for pk, count in wanted.items()]):
        return {}
    rows = firsts[0].union(*firsts[1:], all=True) if len(firsts) > 1 else firsts[0]
    return _by_pick(rows, copy=False)


def _rows_to_copy(host: Host, picks: list[Pick]) -> dict[Pick, list[Job]]:
    batches = {pick.batch for pick in picks if pick.copy}
    wanted = CopyRequest.objects.open_to(host.pk).filter(batch__in=batches)
    return _by_pick(Job.objects.filter(pk__in=wanted.values("job")), copy=True)


def _first_ready(batch: Batch, count: int) -> QuerySet[Job]:
    if batch.ready < count and not batch.hooks_jobs:
        jobs.add_window(batch)
    elif batch.ready - count < jobs.WINDOW // 2 and batch.hooks_jobs and batch.cursor < batch.total:
        background.schedule("prepare_jobs", batch.pk)
    waiting = Job.objects.filter(batch=batch, state=JobState.WAITING, needs_hook=False)
    # SQLite allows no LIMIT in a part of a UNION, but does in a subquery of that part.
    return Job.objects.filter(pk__in=waiting.order_by("index").values("pk")[:count])
