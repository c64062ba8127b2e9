"""A batch whose jobs differ in their needs, as the policy sees it: as one batch for each cohort."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from scheduler.batches.models import Batch
from scheduler.cohorts.models import Cohort
from scheduler.pipelines import queries as pipelines
from scheduler.policy.facts import BatchFacts
from scheduler.policy.regulator import BatchPlan
from scheduler.policy.rules import Rules


def split(batch: Batch, whole: BatchFacts, rules: Rules) -> list[BatchFacts]:
    """Each cohort that has jobs under way, and the jobs that have none."""
    lanes = [_of_cohort(batch, each, whole, rules) for each in batch.cohorts.under_way()]
    if batch.is_pipeline:
        return _as_stages(batch, lanes)
    waiting = max(whole.waiting - sum(each.waiting for each in lanes), 0)
    running = max(whole.running - sum(each.running for each in lanes), 0)
    ready = max(whole.ready - sum(each.ready for each in lanes), 0)
    rest = replace(whole, waiting=waiting, ready=ready, running=running)
    return [each for each in (rest, *lanes) if each.waiting or each.running]


def _as_stages(batch: Batch, lanes: list[BatchFacts]) -> list[BatchFacts]:
    """Each is ready only for the host that it is placed on, whatever others have fetched."""
    hosts = dict(pipelines.called_to(batch.pk)) if batch.waiting else {}
    for lane in lanes:
        lane.only_on, lane.wants = hosts.get(-lane.id) or 0, ()
        lane.ready = lane.ready if lane.only_on else 0
        lane.is_called = bool(lane.ready and batch.running)
    return [each for each in lanes if each.waiting or each.running]


def _of_cohort(batch: Batch, cohort: Cohort, whole: BatchFacts, rules: Rules) -> BatchFacts:
    """Its jobs get no copies, since a few results say too little of what is slow."""
    schedule, record = batch.current_schedule, cohort.record
    running_for = schedule.cohorts_running_for.get(str(cohort.lane), 0) if schedule else 0
    waiting = min(cohort.waiting, whole.waiting)  # None do, for a batch that is held back.
    return replace(
        whole,
        id=cohort.lane,
        part_of=batch.pk,
        kind=cohort.needs_in(batch),
        cpus=cohort.cpus,
        memory_bytes=cohort.memory_bytes,
        disk_bytes=cohort.disk_bytes,
        gpus=cohort.gpus,
        waiting=waiting,
        ready=min(cohort.ready, whole.ready),
        running=cohort.running,
        running_for=running_for,
        done=record.count,
        job_seconds=record.job_seconds(cohort.expected_seconds, running_for, rules),
        usual_seconds=record.job_seconds(cohort.expected_seconds, 0, rules),
        usual_turnaround=record.usual_turnaround,
        is_guess=not record.count and not cohort.expected_seconds,
        allows_copies=False,
        copies_running=0,
    )


def plans_by_batch(
    lanes: Iterable[BatchFacts], plans: Mapping[int, BatchPlan]
) -> dict[int, BatchPlan]:
    """A batch starts with the first of its lanes, and ends with the last."""
    parts = defaultdict(list)
    for lane in lanes:
        if plan := plans.get(lane.id):
            parts[lane.batch].append(plan)
    return {pk: _joined(its) if its[1:] else its[0] for pk, its in parts.items()}


def _joined(plans: list[BatchPlan]) -> BatchPlan:
    first = min(plans, key=lambda plan: plan.logical_end)
    last = max(plans, key=lambda plan: plan.modelled_seconds)
    return replace(
        max(plans, key=lambda plan: plan.deadline),
        logical_start=first.logical_start,
        logical_end=first.logical_end,
        starts_in=first.starts_in,
        modelled_seconds=last.modelled_seconds,
        forecast=last.forecast,
    )
