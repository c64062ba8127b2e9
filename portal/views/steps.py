"""A batch's chain, on its page."""

from typing import Any

from scheduler.batches.models import Batch
from scheduler.steps import chains
from scheduler.steps.models import Step
from scheduler.steps.standing import Standings
from scheduler.submitters.models import Submitter


def section(batch: Batch, reader: Submitter) -> dict[str, Any] | None:
    if not (links := chains.around(batch, reader)):
        return None
    standings = Standings()
    is_stalled = standings.is_stalled(batch)
    step = Step.objects.with_earlier().filter(batch=batch).first() if is_stalled else None
    return {
        "links": links,
        "reason": standings.reason(batch),
        "is_stalled": is_stalled,
        "can_proceed": step and step.has_any_result,
    }
