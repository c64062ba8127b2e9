"""Timing the rounds that have ended, from their attempts. A host's request does none of it.

The regulator stores the times. A reader works out those that it has yet to store.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from operator import or_
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q

from scheduler.batches.models import Batch, Job, JobState
from scheduler.database.sets import chunked
from scheduler.database.writing import save_all
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host
from scheduler.policy import round_times
from scheduler.rounds import slots
from scheduler.rounds.models import Round
from scheduler.timing.models import Timesheet, Totals, Work

AT_ONCE = 100
"""The most rounds that are timed in one go."""
TO_END = (JobState.WAITING, JobState.RUNNING, JobState.HELD)


class _Run(NamedTuple):
    job: int
    host: int
    state: str
    seconds: float | None
    ended_at: datetime


@dataclass
class Times:
    sheet: Timesheet
    unsaved: list[Round]

    def up_to_date(self, rounds: list[Round]) -> list[Round]:
        """The same rounds, with any times that are not stored yet."""
        timed = {each.pk: each for each in self.unsaved}
        return [timed.get(each.pk, each) for each in rounds]


def read(batch: Batch) -> Times:
    """It reads again if the regulator has stored rounds meanwhile, which would be left out."""
    sheets = Timesheet.objects.filter(batch=batch)
    while True:
        sheet = sheets.first() or Timesheet(batch=batch, until=batch.created_at)
        stored, times = sheet.rounds, _with_unsaved(batch, sheet)
        if not sheets.filter(rounds__gt=stored).exists():
            return times


def _with_unsaved(batch: Batch, sheet: Timesheet) -> Times:
    untimed = batch.rounds.filter(ended_at=None)
    to_end = Job.objects.filter(
        batch=batch,
        state__in=TO_END,
        index__gte=OuterRef("first"),
        index__lt=OuterRef("first") + OuterRef("jobs"),
    )
    if not (ended := list(untimed.filter(~Exists(to_end)).order_by("number")[:AT_ONCE])):
        return Times(sheet, [])
    others = untimed.exclude(pk__in=[each.pk for each in ended]).aggregate(at=Min("created_at"))
    runs = _runs(batch, ended)
    hosts = _hosts(batch, {run.host for its in runs.values() for run in its})
    ends = {each: _end(batch, each, runs[each]) for each in ended}
    ended.sort(key=ends.__getitem__)
    for place, each in enumerate(ended):
        starts = [later.created_at for later in ended[place:]]
        each.ended_at = ends[each]
        busy_from = min(filter(None, [*starts, others["at"]]))
        seconds, name = _slowest(each, runs[each], hosts)
        moments = (sheet.until.timestamp(), busy_from.timestamp(), ends[each].timestamp())
        each.times = round_times.RoundTime(round_times.spent(*moments, seconds), name, seconds)
        _add(sheet, each, runs[each])
        sheet.until = max(sheet.until, ends[each])
    return Times(sheet, ended)


def store_all() -> None:
    untimed = Round.objects.filter(ended_at=None).values("batch")
    for batch in Batch.objects.visible().filter(pk__in=untimed):
        while _store(batch) == AT_ONCE:
            pass


def _store(batch: Batch) -> int:
    times = read(batch)
    if times.unsaved:
        with transaction.atomic():
            if not Batch.objects.visible().filter(pk=batch.pk).exists():
                return 0
            times.sheet.save()
            save_all(times.unsaved, ["ended_at", "stored_times"])
    return len(times.unsaved)


def _runs(batch: Batch, rounds: list[Round]) -> dict[Round, list[_Run]]:
    """The attempts of each round, in the order in which they went out."""
    spans = (Q(job__index__gte=r.indexes.start, job__index__lt=r.indexes.stop) for r in rounds)
    attempts = Attempt.objects.filter(reduce(or_, spans), job__batch=batch, ended_at__isnull=False)
    round_of = {index: each for each in rounds for index in each.indexes}
    # With the spans alone, the database might go through all the batch's jobs.
    attempts = attempts.filter(job__index__range=(min(round_of), max(round_of)))
    runs: dict[Round, list[_Run]] = {each: [] for each in rounds}
    for row in attempts.order_by("pk").values_list(
        "job__index", "host", "state", "elapsed_seconds", "ended_at"
    ):
        runs[round_of[row[0]]].append(_Run._make(row))
    return runs


def _end(batch: Batch, round: Round, runs: list[_Run]) -> datetime:
    """Jobs that never ran ended with their batch."""
    return max((run.ended_at for run in runs), default=batch.finished_at or round.created_at)


def _seconds(round: Round, run: _Run) -> float:
    """A host can report any run time at all."""
    return max(min(run.seconds or 0, (run.ended_at - round.created_at).total_seconds()), 0)


def _hosts(batch: Batch, ids: set[int]) -> dict[int, tuple[str, int]]:
    """Each one's name, and how many of the batch's jobs it can run at once."""
    hosts = Host.objects.values_list("pk", "name", "cpus", "memory_bytes", "gpus")
    return {
        pk: (name, slots.count(batch.needs, *size))
        for chunk in chunked(ids)
        for pk, name, *size in hosts.filter(pk__in=chunk)
    }


def _slowest(
    round: Round, runs: list[_Run], hosts: dict[int, tuple[str, int]]
) -> tuple[float, str]:
    jobs: dict[int, list[float]] = defaultdict(list)
    for run in (run for run in runs if run.seconds is not None):
        jobs[run.host].append(_seconds(round, run))
    busy = ((round_times.host_seconds(jobs[pk], hosts[pk][1]), hosts[pk][0]) for pk in jobs)
    return max(busy, default=(0, ""))


def _add(sheet: Timesheet, round: Round, runs: list[_Run]) -> None:
    by_host = {work.host: work for work in sheet.totals.work}
    for run in (run for run in runs if run.state == AttemptState.ACCEPTED):
        items = round.sizes[run.job - round.first] if round.sizes else 1
        before = by_host.get(run.host, Work(run.host))
        seconds = before.seconds + _seconds(round, run)
        by_host[run.host] = Work(run.host, before.items + items, seconds)
    sheet.rounds += 1
    sheet.totals = Totals(sheet.totals.spent + round.times.spent, tuple(by_host.values()))
