"""When a batch will finish, while it runs and before it is submitted."""

import copy
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from scheduler.batches.models import Batch, BatchState
from scheduler.policy import learning, priorities
from scheduler.policy.regulator import regulate
from scheduler.regulation import facts
from scheduler.regulation.models import Regulation
from scheduler.regulation.survey import Survey
from scheduler.submitters.models import Submitter

Basis = Literal["results", "runtime", "similar", "assumed"]
"""Where a job's time comes from: this batch, its submitter, an earlier batch, or nowhere."""


@dataclass(frozen=True)
class Finish:
    """The batch should end between ``soonest`` and ``latest`` four times in five."""

    soonest: datetime
    likely: datetime
    latest: datetime
    basis: Basis


def _basis_before_results(batch: Batch) -> Basis:
    if batch.runtime_seconds:
        return "runtime"
    return "similar" if batch.expected_seconds else "assumed"


def expected_seconds(batch: Batch) -> float | None:
    """What the submitter said that a job takes, in the light of their last such batch."""
    alike = Batch.objects.filter(submitter=batch.submitter, app=batch.app_id)
    alike = alike.filter(name=batch.name) if batch.own_command else alike
    last = (
        alike.filter(succeeded__gt=0).only("stored_record", "runtime_seconds").order_by("pk").last()
    )
    if not last:
        return batch.runtime_seconds or None
    return learning.first_estimate(batch.runtime_seconds, last.record, last.runtime_seconds)


def of(batch: Batch) -> Finish | None:
    """The regulator's latest forecast, if the batch is getting on."""
    plan = batch.current_schedule if batch.eta else None
    if not (plan and plan.soonest and plan.likely and plan.latest):
        return None
    # Results that came after the regulator's pass have no part in its forecast.
    basis: Basis = "results" if plan.from_results else _basis_before_results(batch)
    return Finish(plan.soonest, plan.likely, plan.latest, basis)


def if_submitted(draft: Batch, jobs: int, now: datetime) -> Finish | None:
    """The forecast that an unsaved batch would get, or None if no online host can run it."""
    if not jobs:  # Their number is not known yet, so there is no need to survey the pool.
        return None
    batch = copy.copy(draft)
    batch.pk, batch.state, batch.total, batch.hooks_jobs = 0, BatchState.ACTIVE, jobs, False
    batch.submitter = Submitter.objects.select_related("ledger").get(pk=draft.submitter_id)
    batch.arrival = priorities.settled(batch.submitter.ledger.clock, Regulation.load().outlook)
    survey = Survey(now, extra=batch)
    plan = regulate(survey.situation(), survey.rules, now.timestamp()).plans.get(batch.pk)
    if not plan:
        return None
    return Finish(*facts.moments(plan.forecast, now.timestamp()), _basis_before_results(batch))
