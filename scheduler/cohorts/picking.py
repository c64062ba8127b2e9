"""The rows that a host is to get from the cohorts of locked batches."""

from collections import defaultdict
from collections.abc import Mapping

from django.db.models import QuerySet

from scheduler.batches.models import Job, JobState
from scheduler.database.prepared import prepared
from scheduler.policy.choosing import Pick
from scheduler.trust.resting import Limits


@prepared
def _waiting(cohort: int) -> QuerySet[Job]:
    jobs = Job.objects.filter(cohort=cohort, state=JobState.WAITING, needs_hook=False)
    return jobs.select_related("cohort").order_by("index")


def rows(picks: Mapping[Pick, int], limits: Limits) -> dict[Pick, list[Job]]:
    """Each pick's jobs, with the first at the end of its list. The picks are of cohorts' lanes."""
    wanted = {-pick.batch: count + limits.waiting[pick.batch] for pick, count in picks.items()}
    found = defaultdict(list)
    for job in sorted(_waiting.firsts(wanted), key=lambda job: -job.index):
        if job.id not in limits.avoided:
            found[Pick(job.lane)].append(job)
    return dict(found)
