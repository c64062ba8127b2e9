"""What must be true of a step, for `site.invariants`."""

from collections.abc import Iterator

from scheduler.batches import jobs
from scheduler.batches.models import Batch, BatchState, JobState
from scheduler.database.sets import chunked, walk
from scheduler.steps.kinds import TAKING, StepKind
from scheduler.steps.models import Loan, Step


def violations(batch: Batch) -> Iterator[str]:
    if not batch.follows:
        return
    step = Step.objects.get(batch=batch)
    if batch.follows == StepKind.AFTER and batch.awaits and batch.running + batch.succeeded:
        yield "Jobs have run before the earlier batch succeeded."
    if batch.follows not in TAKING:
        return
    if batch.closed == batch.awaits:
        yield "It must be closed just when it has stopped waiting for the earlier batch."
    lent = Loan.objects.filter(batch=batch)
    if count := lent.exclude(output__attempt__job__batch=step.earlier_id).count():
        yield f"{count} loans are not from the earlier batch."
    if batch.state != BatchState.CANCELLED and (count := _lost_inputs(batch)):
        yield f"{count} inputs of jobs that may yet run are neither lent to it nor held by it."


def _lost_inputs(batch: Batch) -> int:
    unfinished = batch.jobs.exclude(state__in=[JobState.SUCCEEDED, JobState.CANCELLED])
    lost = 0
    for chunk in walk(unfinished, "index"):
        needed = {(job.pk, file.sha256) for job in chunk for file in jobs.own_files(job)}
        lent = Loan.objects.filter(job__in=chunk).values_list("job", "sha256")
        hashes = {sha256 for _job, sha256 in needed - set(lent)}
        for some in chunked(hashes):
            lost += len(some) - batch.holds.filter(file__sha256__in=some).count()
    return lost
