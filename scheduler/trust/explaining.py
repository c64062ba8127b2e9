"""Why jobs wait for other hosts, or for a check."""

from datetime import datetime, timedelta

from scheduler.batches.models import Batch, Job, JobState
from scheduler.dispatch.models import AttemptState
from scheduler.policy.rules import Rules
from scheduler.reasons import Reason, because
from scheduler.trust import resting, tally
from scheduler.trust.stalls import Stalls


def of_job(job: Job, rules: Rules, now: datetime) -> Reason | None:
    """For a job that has not ended, and is not running on any host."""
    tries = job.tries
    if any(attempt.awaits_check for attempt in tries):
        return because("job_awaits_check")
    if results := [attempt for attempt in tries if attempt.state == AttemptState.REPORTED]:
        last = max(results, key=lambda attempt: attempt.ended_at or now)
        open_at = (last.ended_at or now) + timedelta(seconds=rules.class_wait_seconds)
        if last.host_class and open_at > now:
            return because(
                "job_awaits_class", host_class=last.host_class, open_at=open_at.isoformat()
            )
        differ = len(tally.Tally(results).groups) > len({a.host_class for a in results})
        return because("job_results_differ" if differ else "job_awaits_owner")
    if tries and resting.is_kept_from(tries[-1], now):
        return because("job_awaits_other_host", hosts=tries[-1].host.name)
    return None


def of_batch(batch: Batch, stalls: Stalls) -> Reason | None:
    """For a batch with waiting jobs, if the hosts that are online cannot make their quorum."""
    if stalls.lacks_owners(batch):
        return because("too_few_owners", quorum=batch.quorum)
    if not stalls.is_stalled(batch):
        return None
    first = batch.jobs.filter(state=JobState.WAITING).order_by("index").first()
    reason = first and of_job(first, stalls.rules, stalls.now)
    if reason and reason["code"] == "job_awaits_class":
        return because("jobs_await_class", open_at=reason["open_at"])
    differ = reason and reason["code"] == "job_results_differ"
    return because("results_differ" if differ else "jobs_await_owners")
