"""Each host's measured time for a batch in rounds: learning it from results, and reading it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from django.db.models import QuerySet

from batchyard import wire
from scheduler.batches.models import Batch, BatchState, JobState
from scheduler.database.instances import new
from scheduler.database.prepared import Among, prepared
from scheduler.database.writing import insert_all, save_all
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.policy import assigning, timing
from scheduler.policy.timing import Result, Timing
from scheduler.rounds import items, slots
from scheduler.rounds.models import Pace

SPARED_SECONDS = 300
"""The age up to which an attempt that is no longer needed may run on, to measure its host."""
SPARED_TIMES = 4
"""The same, as a multiple of what it should take a host that has brought results."""


@prepared
def of_hosts(batch: int, hosts: Collection[int]) -> QuerySet[Pace]:
    return Pace.objects.filter(Among("host", hosts), batch=batch)


def of(batch: Batch) -> dict[int, Timing]:
    """By host, of those that have been measured."""
    return {pace.host_id: its for pace in batch.paces.all() if (its := pace.record.timing)}


def of_slots(batch: Batch, there: Mapping[int, int]) -> list[Timing]:
    """One for each of the slots that are ``there``, or none while no host of them is measured."""
    records = {pace.host_id: pace.record for pace in of_hosts(batch.pk, there)}
    timings = timing.pooled({pk: it.timing for pk, it in records.items() if it.timing})
    if not (usual := timing.typical(timings.values())):
        return []
    missing = {pk for pk, record in records.items() if record.is_missing}
    hosts = there.keys() - missing or there.keys()
    return [timings.get(pk, usual) for pk in sorted(hosts) for _ in range(there[pk])]


def round_seconds(batch: Batch, sizes: Sequence[int], now: datetime) -> float | None:
    """For how long the slowest of the hosts that are there would run jobs of these sizes."""
    timings = of_slots(batch, slots.at_hand(batch, now, len(sizes)))
    return assigning.run_seconds(sizes, timings) if timings else None


def is_success(report: wire.Report) -> bool:
    return report.outcome == wire.Outcome.EXITED and report.exit_code == 0


def result(report: wire.Report, job: assigning.Running) -> Result:
    loaded = min(max(report.load_seconds, 0), seconds := max(report.elapsed_seconds, 0))
    return Result(job.items, job.sent_at, seconds - loaded, loaded, job.was_queued)


def learn(books: Books, attempts: Mapping[str, Attempt], reports: Iterable[wire.Report]) -> None:
    """From a host's reports, once they are taken. ``attempts`` are all those of their jobs."""
    if not any(batch.times_hosts for batch in books.batches.values()):
        return
    successes = {report.attempt: report for report in reports if is_success(report)}
    telling = defaultdict(list)
    for key, attempt in attempts.items():
        is_own, ends_now = attempt.host_id == books.host.pk, attempt.ended_at == books.now
        if is_own and key in successes:
            tells = ends_now or _is_superseded(attempt)
        else:
            tells = not is_own and ends_now and _is_superseded(attempt) and not attempt.is_copy
        if tells and attempt.job.batch.times_hosts:
            telling[attempt.job.batch_id].append(attempt)
    for batch, its_attempts in telling.items():
        _learn(batch, its_attempts, successes, books.now.timestamp())


def _learn(
    batch: int, attempts: list[Attempt], successes: Mapping[str, wire.Report], now: float
) -> None:
    hosts = {attempt.host_id for attempt in attempts}
    known = {pace.host_id: pace for pace in of_hosts(batch, hosts)}
    paces = {pk: known.get(pk) or new(Pace, batch_id=batch, host_id=pk) for pk in hosts}
    sizes = items.of_jobs(batch, [attempt.job.index for attempt in attempts])
    results = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: attempt.pk):
        pace, size = paces[attempt.host_id], sizes[attempt.job.index]
        sent_at = attempt.created_at.timestamp()
        if report := successes.get(attempt.key):
            job = assigning.Running(attempt.job_id, size, sent_at, attempt.pk in pace.queued)
            results[attempt.host_id].append(result(report, job))
        else:
            pace.record = pace.record.after_losing(size, sent_at, now)
    for pk, pace in paces.items():
        pace.record = pace.record.after(results[pk], now) if results[pk] else pace.record
        pace.per_item = pace.record.timing.per_item if pace.record.timing else 0
    save_all(known.values(), ["per_item", "stored_record"])
    insert_all([pace for pk, pace in paces.items() if pk not in known])


def _is_superseded(attempt: Attempt) -> bool:
    return attempt.state == AttemptState.CANCELLED and attempt.job.state == JobState.SUCCEEDED


def spared(books: Books, held: Iterable[Attempt]) -> set[str]:
    """Those of a host's attempts that lost to another, and are not to be stopped yet.

    Stopping a host's first jobs would throw away its download or its worker's loading, and it
    would then lose every time. Stopping a slow host's job would leave its time unknown.
    """
    lost = defaultdict(list)
    for attempt in filter(_is_superseded, held):
        if attempt.job.batch.is_planned and attempt.job.batch.state == BatchState.ACTIVE:
            lost[attempt.job.batch_id].append(attempt)
    keys = set()
    for batch, attempts in lost.items():
        [pace] = of_hosts(batch, [books.host.pk]) or [Pace()]
        sizes = items.of_jobs(batch, [attempt.job.index for attempt in attempts])
        for attempt in attempts:
            age, size = (books.now - attempt.created_at).total_seconds(), sizes[attempt.job.index]
            will_tell = not attempt.is_copy and pace.record.is_within(SPARED_TIMES, size, age)
            if age < SPARED_SECONDS and (will_tell or pace.record.trusted_from is None):
                keys.add(attempt.key)
    return keys
