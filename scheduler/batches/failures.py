"""A batch's failed and held jobs, grouped by cause.

A job is given its cause when it fails. Rows from before causes were kept have none,
and are grouped by their reason.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, field

from django.core.cache import cache
from django.db.models import Count, F, Min, Q, QuerySet, TextField, Value
from django.db.models.functions import Cast

from scheduler.batches import causes, jobs
from scheduler.batches.models import Batch, Job, JobState
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.phrases import storable
from scheduler.reasons import Reason

MAX_GROUPS = 10
MAX_HOSTS = 10
JOBS_ASKED_FOR_HOSTS = 300
MAX_OLD_REASONS = 500
WORTH_CACHING = 50_000
"""Failed jobs. Counting so many takes some 10 ms."""
_UNSUCCESSFUL = (
    AttemptState.FAILED,
    AttemptState.LOST,
    AttemptState.INTERRUPTED,
    AttemptState.INVALID,
)


@dataclass
class Group:
    cause: str
    reason: Reason | None
    line: str  # What the sample's stderr says, if anything.
    count: int
    hosts: list[str]  # Those on which its jobs failed most often.
    sample: Job

    @property
    def state(self) -> str:
        return self.sample.state


@dataclass
class _Tally:
    count: int = 0
    first: int = 2**63
    old_reasons: list[str] = field(default_factory=list)

    def add(self, count: int, first: int) -> None:
        self.count, self.first = self.count + count, min(self.first, first)


def groups(batch: Batch) -> list[Group]:
    """The largest groups, largest first. They may add up to less than ``batch.to_retry``.

    The stage that brought a pipeline down comes before those that went with it.
    """
    found = _tallies(batch) | _held_tallies(batch)
    ranked = sorted(found.items(), key=lambda item: (-item[1].count, item[1].first))
    if not (tallies := dict(ranked[:MAX_GROUPS])):
        return []
    firsts = batch.jobs.filter(index__in=[tally.first for tally in tallies.values()])
    samples = {job.index: job for job in jobs.with_attempts(firsts)}
    hosts = _hosts(batch, tallies)
    largest = [
        Group(cause, job.reason, job.error_line, tally.count, hosts[cause][:MAX_HOSTS], job)
        for cause, tally in tallies.items()
        if (job := samples.get(tally.first))
    ]
    return sorted(largest, key=lambda group: causes.is_bystander(group.sample))


def state_of(cause: str) -> JobState:
    return JobState.HELD if cause in causes.HOLDS else JobState.FAILED


def having(batch: Batch, cause: str) -> QuerySet[Job]:
    """The jobs of one group."""
    return _members(batch, storable(cause), _old_tallies(batch)[cause].old_reasons)


def _members(batch: Batch, cause: str, old_reasons: list[str]) -> QuerySet[Job]:
    if not old_reasons:
        return batch.jobs.filter(state=state_of(cause), cause=cause)
    return _failed(batch).filter(Q(cause=cause) | Q(cause="", reason_text__in=old_reasons))


def _failed(batch: Batch) -> QuerySet[Job]:
    return batch.jobs.filter(state=JobState.FAILED).alias(reason_text=Cast("reason", TextField()))


def _largest(rows: QuerySet[Job], column: str, limit: int) -> list[tuple[str, int, int]]:
    counted = rows.values_list(column).annotate(count=Count("*"), first=Min("index"))
    return list(counted.order_by("-count", "first")[:limit])


def _tallies(batch: Batch) -> dict[str, _Tally]:
    if batch.failed < WORTH_CACHING:
        return _count(batch) if batch.failed else {}
    # The failed jobs only grow in number, until a retry.
    retried = (batch.forgiven_at or batch.created_at).timestamp()
    key = f"failures:{batch.pk}:{retried}:{batch.failed}"
    return cache.get_or_set(key, lambda: _count(batch), timeout=24 * 3600) or {}


def _held_tallies(batch: Batch) -> dict[str, _Tally]:
    held = batch.jobs.filter(state=JobState.HELD)
    largest = _largest(held, "cause", MAX_GROUPS) if batch.held_rows else []
    return {cause: _Tally(count, first) for cause, count, first in largest}


def _count(batch: Batch) -> dict[str, _Tally]:
    tallies = _old_tallies(batch)
    for cause, count, first in _largest(_failed(batch).filter(cause__gt=""), "cause", MAX_GROUPS):
        tallies[cause].add(count, first)
    return tallies


def _old_tallies(batch: Batch) -> dict[str, _Tally]:
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    old = _failed(batch).filter(cause="", reason__isnull=False).annotate(text=F("reason_text"))
    for text, count, first in _largest(old, "text", MAX_OLD_REASONS):
        tally = tallies[causes.key(json.loads(text))]
        tally.add(count, first)
        tally.old_reasons.append(text)
    return tallies


def _hosts(batch: Batch, tallies: dict[str, _Tally]) -> dict[str, list[str]]:
    def of(cause: str, tally: _Tally) -> QuerySet:
        members = _members(batch, cause, tally.old_reasons).order_by("index")
        attempts = Attempt.objects.filter(job__in=members.values("pk")[:JOBS_ASKED_FOR_HOSTS])
        # With the state in the WHERE clause, SQLite would read every failed attempt of the site.
        failed = Count("pk", filter=Q(state__in=_UNSUCCESSFUL))
        return attempts.values_list("host__name").annotate(cause=Value(cause), failed=failed)

    first, *others = (of(*item) for item in tallies.items())
    hosts = defaultdict(list)
    for name, cause, failed in sorted(first.union(*others, all=True), key=lambda r: (-r[2], r[0])):
        if failed:
            hosts[cause].append(name)
    return hosts
