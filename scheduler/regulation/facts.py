"""Rows as the plain values that the policy takes. Its clock is seconds since the epoch."""

from collections.abc import Iterable
from datetime import UTC, datetime

from django.db.models import QuerySet

from scheduler.batches.models import Batch, BatchState
from scheduler.cohorts import lanes
from scheduler.policy import priorities
from scheduler.policy.facts import Account, BatchFacts
from scheduler.policy.forecasts import Forecast
from scheduler.policy.rules import Rules
from scheduler.regulation.models import Regulation

LAST_MOMENT = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def moment(seconds: float) -> datetime:
    """A time of the policy's as a date. An enormous batch on a tiny pool outlasts the calendar."""
    return datetime.fromtimestamp(min(max(seconds, 0), LAST_MOMENT), UTC)


def moments(forecast: Forecast, now: float) -> tuple[datetime, datetime, datetime]:
    """The soonest, likely and latest end, as dates."""
    return (
        moment(now + forecast.soonest),
        moment(now + forecast.likely),
        moment(now + forecast.latest),
    )


def open_batches() -> QuerySet[Batch]:
    """Paused batches too, since what they still have running counts against their submitter."""
    batches = Batch.objects.visible().filter(state__in=[BatchState.ACTIVE, BatchState.PAUSED])
    return batches.select_related("schedule", "submitter__ledger").defer("prepared", "reason")


def of_batch(batch: Batch, rules: Rules, *, held_back: bool = False) -> BatchFacts:
    schedule, deadline, record = batch.current_schedule, batch.deadline, batch.record
    running_for = schedule.running_for if schedule else 0
    waiting = 0 if held_back else batch.waiting
    needs = batch.needs
    unhooked = max(waiting - batch.unprepared, 0)
    return BatchFacts(
        id=batch.pk,
        job_seconds=record.job_seconds(batch.expected_seconds, running_for, rules),
        waiting=waiting * batch.quorum,
        ready=min(batch.ready, waiting) if batch.hooks_jobs else unhooked,
        running=batch.running,
        copies_running=schedule.copies_running if schedule else 0,
        done=batch.done,
        cpus=batch.cpus,
        memory_bytes=batch.memory_bytes,
        disk_bytes=batch.disk_bytes,
        gpus=batch.gpus,
        resumable=batch.is_resumable,
        priority=batch.priority,
        arrival=batch.arrival,
        deadline=deadline.timestamp() if deadline else None,
        deadline_is_fixed=bool(deadline and deadline == batch.extended_to),
        usual_turnaround=record.usual_turnaround,
        allows_copies=batch.copies and not held_back,
        is_guess=not record.count and not batch.expected_seconds,
        running_for=running_for,
        quorum=batch.quorum,
        kind=needs,
        is_planned=batch.is_planned,
        wants=batch.all_wants,
        held_cpus=batch.held_cpus,
        held_at=batch.held_at.timestamp() if batch.held_at else 0,
        usual_seconds=record.job_seconds(batch.expected_seconds, 0, rules),
    )


def accounts(batches: Iterable[Batch], regulation: Regulation, rules: Rules) -> list[Account]:
    """The submitters of `open_batches`."""
    found: dict[int, Account] = {}
    for batch in batches:
        forbidden = batch.network and batch.needs.is_forbidden(rules)
        held_back = forbidden or not batch.may_start(batch.submitter.ledger)
        facts = of_batch(batch, rules, held_back=held_back)
        if not facts.waiting and not facts.running:
            continue
        if (submitter := batch.submitter).pk not in found:
            clock = priorities.settled(submitter.ledger.clock, regulation.outlook)
            found[submitter.pk] = Account(submitter.pk, regulation.share_of(submitter), clock)
        found[submitter.pk].batches += lanes.split(batch, facts, rules) if batch.mixed else [facts]
    return list(found.values())
