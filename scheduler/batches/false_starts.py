"""A batch whose first jobs all fail pauses itself. Callers hold the batch's lock.

Failures tend to come sooner than successes, and a broken host's soonest of all. So jobs and
hosts that are still running without a failure count in the batch's favour.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from django.utils import timezone

from scheduler.batches import causes, lifecycle
from scheduler.batches.models import Batch, BatchState, Job, JobState
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.hosts.models import Host
from scheduler.reasons import Reason, because

MIN_JOBS = 10
"""So many different jobs must have failed."""
MIN_STRIKES_ON_ONE_HOST = 50
"""If other hosts are online, they get this many failures' time to take a job and do better."""
TINY = 20
"""A batch with no more jobs left than this just finishes."""
_IN_VAIN = (
    AttemptState.FAILED,
    AttemptState.INVALID,
    AttemptState.UNCHECKED,
    AttemptState.UNCONFIRMED,
)
_HOPEFUL = (AttemptState.RUNNING, AttemptState.REPORTED)


def forgive(batch: Batch) -> None:
    """Judge the batch afresh, by the attempts that are made from now on."""
    batch.strikes, batch.forgiven_at = 0, timezone.now()


def after_attempts(failed: Iterable[Attempt]) -> None:
    """Take in attempts that have just failed, and have been saved."""
    by_batch = defaultdict(list)
    for attempt in failed:
        batch = attempt.job.batch
        is_fresh = not batch.has_forgiven(attempt.created_at)
        if _is_watched(batch) and is_fresh and attempt.job.may_be_held:
            by_batch[batch].append(attempt)
    for batch, attempts in by_batch.items():
        before, batch.strikes = batch.strikes, batch.strikes + len(attempts)
        if _is_worth_a_look(before, batch.strikes) and (sample := _sample_of_doom(batch)):
            _pause(batch, sample.job, _cause(sample))


def after_hooks(batch: Batch, rows: Iterable[Job]) -> None:
    """Take in jobs that have just been through ``prepare_job``."""
    failed = [job for job in rows if job.state == JobState.FAILED]
    if failed and _is_watched(batch) and not batch.ready and not batch.running:
        batch.strikes += len(failed)
        if batch.strikes >= MIN_JOBS:
            _pause(batch, failed[0], failed[0].reason)


def _is_watched(batch: Batch) -> bool:
    unproven = batch.state == BatchState.ACTIVE and not batch.succeeded and not batch.on_trial
    return unproven and not batch.is_pipeline and batch.total - batch.done - batch.held > TINY


def _is_worth_a_look(before: int, strikes: int) -> bool:
    """Each time that the strikes have grown by a tenth, since a look reads them all."""
    return strikes >= MIN_JOBS and int(math.log(before or 1, 1.1)) < int(math.log(strikes, 1.1))


def _sample_of_doom(batch: Batch) -> Attempt | None:
    attempts = Attempt.objects.filter(job__batch=batch).select_related("job__cohort", "host")
    if batch.forgiven_at:
        attempts = attempts.exclude(ended_at__isnull=False, created_at__lt=batch.forgiven_at)
    attempts = attempts.only(
        *("state", "reason", "error_line", "host__cpus"),
        *("job__name", "job__state", "job__params", "job__cohort__cpus"),
    )
    failed = [attempt for attempt in attempts if attempt.state in _IN_VAIN or attempt.overran]
    running = [attempt for attempt in attempts if attempt.state in _HOPEFUL]
    return _commonest(failed) if _is_doomed(batch, failed, running) else None


def _is_doomed(batch: Batch, failed: list[Attempt], running: list[Attempt]) -> bool:
    jobs, hosts = {a.job_id for a in failed}, {a.host_id for a in failed}
    surviving = _started(batch, [attempt for attempt in running if attempt.job_id not in jobs])
    sound_hosts = {attempt.host_id for attempt in running} - hosts
    if len(jobs) < MIN_JOBS or len(jobs) <= surviving or len(hosts) <= len(sound_hosts):
        return False
    if len(hosts) == 1 and len(failed) < MIN_STRIKES_ON_ONE_HOST:
        return not Host.objects.online().exclude(pk__in=hosts).exists()
    return True


def _started(batch: Batch, running: list[Attempt]) -> int:
    """What a host holds beyond its CPUs is only queued there."""
    count, used = 0, Counter[int]()
    for attempt in sorted(running, key=lambda attempt: attempt.pk):
        cpus = (attempt.job.cohort or batch).cpus
        if used[attempt.host_id] + cpus <= attempt.host.cpus:
            used[attempt.host_id] += cpus
            count += 1
    return count


def _commonest(failed: list[Attempt]) -> Attempt:
    alike = defaultdict(list)
    for attempt in failed:
        alike[causes.key(attempt.reason or {}, attempt.error_line, attempt.job)].append(attempt)
    return max(alike.values(), key=len)[0]


def _cause(sample: Attempt) -> Reason | None:
    if not sample.error_line:
        return sample.reason
    return because("error_line", job=sample.job.name, line=sample.error_line)


def _pause(batch: Batch, job: Job, cause: Reason | None) -> None:
    code = "first_jobs_held" if job.state == JobState.HELD else "first_jobs_failed"
    lifecycle.pause_itself(batch, because(code, cause=cause, job=job.name))
