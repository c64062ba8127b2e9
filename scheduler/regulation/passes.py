"""A pass of the regulator: read the pool, ask the policy, and store what it decides."""

from datetime import datetime

import msgspec
from django.db import transaction

from scheduler.batches.models import Batch, BatchEvent, BatchState
from scheduler.cohorts import lanes
from scheduler.database.instances import new
from scheduler.database.writing import save_all
from scheduler.dispatch import news
from scheduler.pipelines import regulating
from scheduler.policy import forecasts
from scheduler.policy.regulator import BatchPlan, Decisions, regulate
from scheduler.reasons import because
from scheduler.regulation import facts, shares, speeds
from scheduler.regulation.models import CopyRequest, Regulation, Schedule
from scheduler.regulation.survey import Survey
from scheduler.timing import keeping, report

_PLANNED = [f.name for f in Schedule._meta.concrete_fields if f.name not in ("id", "batch")]


def run(now: datetime) -> None:
    if not (facts.open_batches().exists() or Schedule.objects.exists() or shares.is_due()):
        return
    speeds.learn_from_finished_batches()
    keeping.store_all()
    regulating.run(now)
    survey = Survey(now)
    regulation = survey.regulation
    with transaction.atomic():
        _take_in_finished_work(regulation, survey, now)
        _learn_from_ended_batches(regulation)
        regulation.save()

    decisions = regulate(survey.situation(), survey.rules, now.timestamp())
    by_rounds = report.forecasts(survey.batches.values(), now)

    with transaction.atomic():
        _store_plans(survey, decisions, by_rounds)
        _request_copies(survey, decisions)
        _store_outlook(regulation, decisions)
        regulation.shares = {str(pk): share for pk, share in survey.shares.items()}
        regulation.save()


def _take_in_finished_work(regulation: Regulation, survey: Survey, now: datetime) -> None:
    # The work was done under the shares of the last pass. Newcomers since have only this one's.
    in_force = survey.shares | {int(pk): share for pk, share in regulation.shares.items()}
    work, waste = shares.sample(in_force, now)
    seconds = (now - (regulation.at or now)).total_seconds()
    regulation.waste = regulation.waste.after(seconds, work, waste)
    regulation.at = now


def _learn_from_ended_batches(regulation: Regulation) -> None:
    """Compare their forecasts with what happened, and drop their schedules."""
    ended = Schedule.objects.exclude(batch__in=facts.open_batches().values("pk"))
    finished = ended.filter(batch__state=BatchState.FINISHED, quarter_seconds__gt=0)
    for at, seconds, end in finished.values_list(
        "quarter_at", "quarter_seconds", "batch__finished_at"
    ):
        if at and seconds and end and end > at:
            regulation.misses.append((end - at).total_seconds() / seconds)
    del regulation.misses[: -forecasts.HISTORY]
    ended.delete()


def _store_outlook(regulation: Regulation, decisions: Decisions) -> None:
    before, after = regulation.outlook, decisions.outlook
    if decisions.plans or before.drains:
        regulation.stored_outlook = msgspec.to_builtins(after)
    if {drain.host for drain in before.drains} - {drain.host for drain in after.drains}:
        news.announce()  # Their room is for any job again.


def _store_plans(
    survey: Survey, decisions: Decisions, by_rounds: dict[int, report.Prediction]
) -> None:
    schedules, extensions = [], []
    plans = lanes.plans_by_batch(survey.lanes, decisions.plans)
    for batch in survey.batches.values():
        plan = plans.get(batch.pk) if batch.may_start(batch.submitter.ledger) else None
        schedules.append(schedule := _schedule(batch, plan, survey))
        if (end := by_rounds.get(batch.pk)) and (plan or batch.done == batch.total):
            schedule.soonest, schedule.likely, schedule.latest = end.soonest, end.likely, end.latest
        if plan and plan.extension and schedule.deadline:
            reason = because(f"deadline_{plan.extension}", new_at=schedule.deadline.isoformat())
            extensions.append(BatchEvent(batch=batch, reason=reason, at=survey.now))
    save_all([each for each in schedules if each.pk], _PLANNED)
    Schedule.objects.bulk_create(
        [each for each in schedules if not each.pk],
        update_conflicts=True,
        unique_fields=["batch"],
        update_fields=_PLANNED,
    )
    if extensions:
        alive = set(facts.open_batches().values_list("pk", flat=True))
        BatchEvent.objects.bulk_create(event for event in extensions if event.batch_id in alive)
        news.announce()  # Slower hosts may now take these jobs.


def _schedule(batch: Batch, plan: BatchPlan | None, survey: Survey) -> Schedule:
    before = batch.current_schedule or Schedule()
    schedule = new(
        Schedule,
        id=before.pk,
        batch_id=batch.pk,
        from_results=batch.record.count > 0,
        running_for=survey.running_for(batch.pk),
        copies_running=survey.copies_running(batch.pk),
        # A forecast that a pause or a full quota overtook says nothing about the model.
        quarter_at=before.quarter_at,
        quarter_seconds=before.quarter_seconds if plan else None,
    )
    if batch.mixed:
        ids = (each.id for each in survey.lanes if each.part_of == batch.pk and each.running)
        schedule.cohorts_running_for = {str(pk): survey.running_for(pk) for pk in ids}
    if not plan:
        return schedule
    now = survey.now.timestamp()
    schedule.logical_start = facts.moment(plan.logical_start)
    schedule.logical_end = facts.moment(plan.logical_end)
    if batch.is_pipeline:
        return schedule  # Nobody knows how many items its sources have.
    schedule.deadline = facts.moment(plan.deadline)
    schedule.starts_at = facts.moment(now + plan.starts_in)
    if batch.is_open:
        return schedule  # The end of the jobs that it has so far is not its end.
    schedule.soonest, schedule.likely, schedule.latest = facts.moments(plan.forecast, now)
    if not schedule.quarter_at and not batch.grows and batch.done * 4 >= batch.total:
        schedule.quarter_at, schedule.quarter_seconds = survey.now, plan.modelled_seconds
    return schedule


def _request_copies(survey: Survey, decisions: Decisions) -> None:
    wanted = {
        (batch, job, survey.newest_attempt[job])
        for batch, jobs in decisions.copies.items()
        for job in jobs
    }
    before = set(CopyRequest.objects.values_list("batch", "job", "newest_attempt"))
    if wanted != before:
        CopyRequest.objects.all().delete()
        CopyRequest.objects.bulk_create(
            CopyRequest(batch_id=batch, job_id=job, newest_attempt=attempt)
            for batch, job, attempt in sorted(wanted)
        )
    if wanted - before:
        news.announce()
