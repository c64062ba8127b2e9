"""Keeping a job from the host on which it failed, and resting a host on which everything does.

A failure is held against a host only once its job has succeeded elsewhere. Until then the host is
given less and less of that batch, so that it cannot fail more jobs than would rest it. All this is
worked out in the host's own requests, and only while its record lists a failed job.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Any

from django.db.models import Exists, OuterRef, Q, prefetch_related_objects

from batchyard import wire
from scheduler.batches.models import Job, JobState
from scheduler.database.writing import save_all
from scheduler.dispatch import queries
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host
from scheduler.policy import trust
from scheduler.policy.matching import Needs, misfit
from scheduler.reasons import Reason, because
from scheduler.trust import tally

STRIKES_FOR_CARE = 3
"""From this many on, a host is given little of any batch."""
FIRST_LOOK = 20
"""Hosts to read in search of another one, before reading them all."""
_VOTING = (AttemptState.RUNNING, AttemptState.REPORTED)
_WRONG = (AttemptState.FAILED, AttemptState.INVALID, AttemptState.UNCHECKED)
_UNFINISHED = (JobState.WAITING, JobState.RUNNING)


def reason(host: Host, now: datetime) -> Reason | None:
    """Why the host gets no work, while it rests."""
    if host.resting_until and host.resting_until > now:
        return because("host_resting", until_at=host.resting_until.isoformat())
    return None


def went_wrong(attempt: Attempt) -> bool:
    if attempt.state == AttemptState.INTERRUPTED:
        return attempt.overran or (attempt.reason or {}).get("code") == "host_error"
    return attempt.state in _WRONG


@dataclass
class Limits:
    """What a host's failures keep from it."""

    avoided: set[int] = field(default_factory=set)  # Jobs,
    waiting: Counter[int] = field(default_factory=Counter)  # and how many of them wait, by lane.
    of_batch: dict[int, int] = field(default_factory=dict)  # The most new attempts, by lane.
    in_all: int = wire.MAX_ATTEMPTS


def review(host: Host, now: datetime) -> Limits:
    """Bring a locked host's record up to what became of its failed jobs, which may rest it."""
    if host.record.failed_jobs or host.record.strikes >= STRIKES_FOR_CARE:
        limits = _Review(host, host.record.failed_jobs, now).run()
    else:
        limits = Limits()
    return Limits(in_all=0) if reason(host, now) else limits


def is_kept_from(attempt: Attempt, now: datetime) -> bool:
    """Whether the job of an attempt is, for now, not given to that attempt's host again."""
    if not went_wrong(attempt):
        return False
    return attempt.job_id in _Review(attempt.host, [attempt.job_id], now).avoid().avoided


def left_to_other_owners(host: Host, batches: Collection[int], now: datetime) -> set[int]:
    """The jobs of batches with a quorum that went wrong on any host of this one's owner.

    Or else one owner's hosts could spend all of a job's tries, against another's sound result.
    """
    spoilt = Attempt.objects.filter(
        tally.by_owner_of(host), job=OuterRef("pk"), state__in=[*_WRONG, AttemptState.INTERRUPTED]
    )
    tried = Q(failures__gt=0) | Q(losses__gt=0) | Q(rejections__gt=0)
    jobs = Job.objects.filter(tried, Exists(spoilt), batch__in=batches, state__in=_UNFINISHED)
    found = list(jobs.values_list("pk", flat=True))
    return _OwnersReview(host, found, now).avoid().avoided if found else set()


class _Review:
    def __init__(self, host: Host, jobs: Collection[int], now: datetime) -> None:
        self.host, self.now = host, now
        self.limits = Limits()
        self._attempts: dict[Job, list[Attempt]] = defaultdict(list)
        for attempt in queries.history_of(jobs):
            self._attempts[attempt.job].append(attempt)
        prefetch_related_objects([job for job in self._attempts if job.cohort_id], "cohort")
        self._others: dict[Needs, set[int]] = {}
        self._online = Host.objects.online(now).exclude(pk=host.pk)

    def run(self) -> Limits:
        unfinished = list(filter(self._may_come_back, self._attempts))
        self.avoid()
        self._update_record({job.pk for job in unfinished})
        self._ration([job for job in unfinished if job.pk in self.host.record.suspect_jobs])
        return self.limits

    def avoid(self) -> Limits:
        for job in filter(self._is_left_to_others, filter(self._may_come_back, self._attempts)):
            self.limits.avoided.add(job.pk)
            self.limits.waiting[job.lane] += job.state == JobState.WAITING
        return self.limits

    def _failures(self, job: Job) -> list[Attempt]:
        """On any host. A retry or a resume may have mended the batch, so they count from then.

        A stage goes where it is placed, and placement weighs its failures.
        """
        failures = filter(went_wrong, [] if job.batch.is_pipeline else self._attempts[job])
        return [attempt for attempt in failures if not job.batch.has_forgiven(attempt.created_at)]

    def _own_failures(self, job: Job) -> list[Attempt]:
        return [attempt for attempt in self._failures(job) if attempt.host_id == self.host.pk]

    def _may_come_back(self, job: Job) -> bool:
        pending = any(a.awaits_check and a.host_id == self.host.pk for a in self._attempts[job])
        unfinished = job.state in _UNFINISHED
        return unfinished and (pending or bool(self._own_failures(job)))

    def _is_left_to_others(self, job: Job) -> bool:
        if not self._own_failures(job):
            return False
        if job.state == JobState.RUNNING and not job.lacking:
            return not any(
                a.host_id == self.host.pk and not a.ended_at for a in self._attempts[job]
            )
        return self._awaits_others(job)

    def _awaits_others(self, job: Job) -> bool:
        own = self._own_failures(job)
        last = max(attempt.ended_at or self.now for attempt in own)
        wait = trust.wait_for_another_host(len(own), job.terms.record.mean)
        if (self.now - last).total_seconds() >= wait:
            return False
        voting = (attempt for attempt in self._attempts[job] if attempt.state in _VOTING)
        tried = {attempt.host_id for attempt in (*self._failures(job), *voting)}
        return self._has_others(job.needs, tried)

    def _has_others(self, needs: Needs, tried: set[int]) -> bool:
        return bool(self._others_for(needs) - tried)

    def _others_for(self, needs: Needs) -> set[int]:
        """Some of the other online hosts that could run such jobs."""
        if needs not in self._others:
            found = {host.id for host, *_ in self._first_hosts if not misfit(needs, host.offer)}
            if len(self._first_hosts) == FIRST_LOOK and len(found) < FIRST_LOOK // 4:
                found = {host.id for host, *_ in self._all_hosts if not misfit(needs, host.offer)}
            self._others[needs] = found
        return self._others[needs]

    @cached_property
    def _first_hosts(self) -> list[tuple[Any, ...]]:
        return list(self._online[:FIRST_LOOK].profiles("token", "owner"))

    @cached_property
    def _all_hosts(self) -> list[tuple[Any, ...]]:
        return list(self._online.profiles("token", "owner"))

    def _strikes(self) -> Iterator[Job]:
        """What it held when its last rest began is not counted against it again."""
        rested, suspects = self.host.resting_until, self.host.record.suspect_jobs
        for job in self._attempts:
            counts = any(not rested or a.created_at >= rested for a in self._own_failures(job))
            if counts and job.state == JobState.SUCCEEDED and job.pk in suspects:
                yield job

    def _update_record(self, unfinished: Collection[int]) -> None:
        host, before = self.host, self.host.record
        record = replace(
            before,
            failed_jobs=tuple(pk for pk in before.failed_jobs if pk in unfinished),
            suspect_jobs=tuple(pk for pk in before.suspect_jobs if pk in unfinished),
            strikes=before.strikes + len(list(self._strikes())),
        )
        fields = ["stored_record"]
        if record.strikes >= trust.MAX_STRAIGHT_FAILURES:
            host.resting_until = self.now + timedelta(seconds=trust.rest_seconds(record.rests))
            record = record.after_rest(strikes=trust.MAX_STRAIGHT_FAILURES - 1)
            fields.append("resting_until")
        if record != before:
            host.record = record
            save_all([host], fields)

    def _ration(self, suspects: list[Job]) -> None:
        """Whatever the host holds may be about to fail too."""
        undecided = [job for job in suspects if job.pk in self.limits.avoided]
        strikes, lanes = self.host.record.strikes, {job.lane: job for job in undecided}
        if not lanes and strikes < STRIKES_FOR_CARE:
            return
        held = [attempt.job.lane for attempt in queries.running_on(self.host.pk)]
        left = trust.MAX_STRAIGHT_FAILURES - strikes - len(undecided)
        if strikes >= STRIKES_FOR_CARE:
            self.limits.in_all = max(left - len(held), 0)
        left = max(left - sum(lane in lanes for lane in held), 0)
        for lane, job in lanes.items():
            self.limits.of_batch[lane] = left or self._failed_elsewhere(job)

    def _failed_elsewhere(self, like: Job) -> int:
        """Hosts that all wait for a second opinion must give one another theirs.

        Jobs go out in order, so these are the first that the host gets.
        """
        batch = like.batch
        waiting = Job.objects.filter(batch=batch, cohort=like.cohort_id, state=JobState.WAITING)
        tried = waiting.filter(Q(failures__gt=0) | Q(losses__gt=0))
        if batch.quorum > 1:
            tried = tried.exclude(pk__in=left_to_other_owners(self.host, [batch.pk], self.now))
        return tried.exclude(pk__in=self.limits.avoided).count()


class _OwnersReview(_Review):
    """For `avoid` alone. It takes all the hosts of an owner for one."""

    def __init__(self, host: Host, jobs: Collection[int], now: datetime) -> None:
        super().__init__(host, jobs, now)
        self._has_other_owner = cache(self._find_other_owner)  # Many jobs ask the same.

    @cached_property
    def _ties(self) -> dict[int, set[tally.Tie]]:
        ids = {attempt.host_id for attempts in self._attempts.values() for attempt in attempts}
        rows = Host.objects.filter(pk__in=ids).values_list("pk", "token", "owner")
        return {row[0]: tally.ties(*row) for row in rows}

    def _own_failures(self, job: Job) -> list[Attempt]:
        own = tally.ties_of(self.host)
        return [attempt for attempt in self._failures(job) if own & self._ties[attempt.host_id]]

    def _is_left_to_others(self, job: Job) -> bool:
        return bool(self._own_failures(job)) and self._awaits_others(job)

    def _has_others(self, needs: Needs, tried: set[int]) -> bool:
        taken = frozenset(tie for pk in tried for tie in self._ties[pk])
        return self._has_other_owner(needs, taken)

    def _find_other_owner(self, needs: Needs, taken: frozenset[tally.Tie]) -> bool:
        def is_among(rows: list[tuple[Any, ...]]) -> bool:
            others = (host for host, *more in rows if taken.isdisjoint(tally.ties(host.id, *more)))
            return any(not misfit(needs, host.offer) for host in others)

        first = self._first_hosts
        return is_among(first) or (len(first) == FIRST_LOOK and is_among(self._all_hosts))
