"""Choosing work for a host, by batch, and claiming its rows, by index."""

from collections import Counter

from django.db.models import F, Q, QuerySet

from batchyard import wire
from scheduler.batches import jobs
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import Batch, BatchState, Job, JobState
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt
from scheduler.hosts.models import Host
from scheduler.policy.matching import misfit
from scheduler.policy.turns import Pick, Queue, Room, take_turns
from scheduler.site import background


def choose(host: Host, room: Room) -> list[Pick]:
    """The batch that each new attempt should come from. Nothing is locked yet."""
    if not room.cpus and not room.ahead:
        return []
    to_come = Q(hooks_jobs=False, cursor__lt=F("total"))
    batches = (
        Batch.objects.runnable()
        .filter(Q(ready_count__gt=0) | to_come)
        .defer("prepared")
        .annotate(submitter_turn=F("submitter__ledger__turn"))
    )
    queues = [
        Queue(
            batch.pk,
            batch.submitter_id,
            batch.submitter_turn,  # type: ignore[attr-defined]  # The annotation above.
            batch.turn,
            batch.ready if batch.hooks_jobs else batch.waiting,
            batch.cpus,
            batch.memory_bytes,
        )
        for batch in batches
        if not misfit(batch.needs, host.offer)
    ]
    return take_turns(queues, room, wire.MAX_ATTEMPTS)


def claim(books: Books, host: Host, picks: list[Pick], request_id: str) -> list[Attempt]:
    """Start attempts for the picks whose batches, now that they are locked, still have jobs."""
    picks = [pick for pick in picks if _may_start(books, pick)]
    if not picks:
        return []
    wanted = Counter(pick.batch for pick in picks)
    firsts = [_first_ready(books.batches[pk], count) for pk, count in wanted.items()]
    rows = firsts[0].union(*firsts[1:], all=True) if len(firsts) > 1 else firsts[0]
    ready: dict[int, list[Job]] = {pk: [] for pk in wanted}
    for job in sorted(rows, key=lambda job: -job.index):
        ready[job.batch_id].append(job)

    started = []
    for pick in (pick for pick in picks if ready[pick.batch]):
        job = ready[pick.batch].pop()
        job.batch = batch = books.batches[pick.batch]
        move_job(job, JobMove.START)
        batch.turn = books.ledgers[batch.submitter_id].turn = pick.turn
        batch.started_at = batch.started_at or books.now
        started.append(Attempt(job=job, host=host, request_id=request_id, created_at=books.now))
    claimed = Job.objects.filter(pk__in=[attempt.job_id for attempt in started])
    claimed.update(state=JobState.RUNNING)
    return Attempt.objects.bulk_create(started)


def _may_start(books: Books, pick: Pick) -> bool:
    if not (batch := books.batches.get(pick.batch)):
        return False
    return batch.state == BatchState.ACTIVE and not books.ledgers[batch.submitter_id].is_full


def _first_ready(batch: Batch, count: int) -> QuerySet[Job]:
    if batch.ready < count and not batch.hooks_jobs:
        jobs.add_window(batch)
    elif batch.ready - count < jobs.WINDOW // 2 and batch.hooks_jobs and batch.cursor < batch.total:
        background.schedule("prepare_jobs", batch.pk)
    waiting = Job.objects.filter(batch=batch, state=JobState.WAITING, needs_hook=False)
    # SQLite allows no LIMIT in a part of a UNION, but does in a subquery of that part.
    return Job.objects.filter(pk__in=waiting.order_by("index").values("pk")[:count])
