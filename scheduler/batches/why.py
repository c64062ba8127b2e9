"""The full answer to "why is it waiting?", for a batch or for one of its jobs."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from scheduler.batches.models import Batch, BatchState, Job, JobState
from scheduler.batches.waiting import Explainer
from scheduler.cohorts import cohorts
from scheduler.dispatch.models import AttemptState
from scheduler.hosts.census import Census, Clause
from scheduler.reasons import Reason, because
from scheduler.regulation.models import CopyRequest
from scheduler.site.models import SiteSettings
from scheduler.submitters.models import Submitter
from scheduler.trust import explaining


@dataclass
class Ahead:
    """Another submitter, and no more about their work than how much of it waits."""

    submitter: str
    batches: int
    jobs: int


@dataclass
class Why:
    reason: Reason | None  # The batch's. None if it is not waiting.
    job_reason: Reason | None
    ahead: list[Ahead]
    own_batches_ahead: list[Batch]
    hosts: dict[str, int]  # Online hosts: those that "fit", and the rest by the need that fails.
    clauses: list[Clause]  # Of its requirement.
    starts_at: datetime | None  # When the batch's next job should go out.


def explain(batch: Batch, job: Job | None = None, reader: Submitter | None = None) -> Why:
    sample = job or (cohorts.hardest_waiting(batch) if batch.mixed else None)
    needs = sample.needs if sample else batch.needs
    census = Census(needs.memory_bytes)
    explainer, hosts = Explainer(reader, census, job), census.count(needs)
    waits = batch.state == BatchState.ACTIVE and batch.waiting > 0
    reason = explainer.reason(batch) or (explainer.place_in_line(batch) if waits else None)
    ahead, schedule = explainer.ahead_of(batch), batch.current_schedule
    others = [other for other in ahead if other.submitter_id != batch.submitter_id]
    own = [other for other in ahead if other.submitter_id == batch.submitter_id]
    batches: Counter[str] = Counter()
    jobs: Counter[str] = Counter()
    for other in others:
        batches[str(other.submitter)] += 1
        jobs[str(other.submitter)] += other.waiting
    return Why(
        reason=reason,
        job_reason=_of_job(job) if job else None,
        ahead=[Ahead(name, count, jobs[name]) for name, count in batches.items()],
        own_batches_ahead=own if explainer.may_tell_all(batch) else [],
        hosts={"fit": 0}
        | {miss.name.lower() if miss else "fit": count for miss, count in hosts.items()},
        clauses=census.clauses(needs.requirement),
        starts_at=schedule.starts_at if schedule and waits else None,
    )


def _of_job(job: Job) -> Reason | None:
    if hosts := ", ".join(a.host.name for a in job.tries if a.state == AttemptState.RUNNING):
        slow = CopyRequest.objects.open().filter(job=job).exists()
        return because("job_awaits_copy" if slow else "job_running", hosts=hosts)
    if job.state == JobState.HELD and job.batch.on_trial and not job.reason:
        return because("job_held")
    if job.state not in (JobState.WAITING, JobState.RUNNING):
        return job.reason
    if job.tries and (reason := explaining.of_job(job, SiteSettings.load().rules, timezone.now())):
        return reason
    batch = job.batch
    if batch.is_pipeline:
        return None  # Stages start together, so it waits for what its batch does.
    alike = batch.jobs.filter(cohort=job.cohort_id) if batch.mixed else batch.jobs
    rows_before = alike.filter(state=JobState.WAITING, index__lt=job.index).count()
    count = rows_before + max(job.index - batch.cursor, 0)
    return because("jobs_ahead", count=count) if count else because("job_next")
