"""A retry begins with the results on which a hook crashed, since they may be all that it takes."""

from django.db.models import QuerySet

from scheduler.batches import lifecycle
from scheduler.batches.lifecycle import JobMove
from scheduler.batches.models import Batch, Job, JobState
from scheduler.dispatch.attempts import TRANSITIONS, Move
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.site import background


def begin(batch: Batch, rows: QuerySet[Job], **afresh: object) -> int:
    """Retry those failed ``rows`` of a locked batch that have such results. Returns how many."""
    if not batch.checked:
        return 0
    failed = rows.filter(state=JobState.FAILED)
    results = Attempt.objects.filter(job__in=failed, state=AttemptState.UNCHECKED)
    results.update(state=TRANSITIONS[AttemptState.UNCHECKED, Move.RECHECK], answer="", reason=None)
    jobs = failed.filter(pk__in=Attempt.objects.awaiting_check().values("job"))
    if count := lifecycle.move_all_jobs(batch, JobMove.RECHECK, jobs, **afresh):
        background.schedule("check_results", batch.pk)
    return count
