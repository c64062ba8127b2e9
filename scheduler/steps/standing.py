"""Why a step waits. It is worked out when asked, so a retry of the earlier batch shows at once."""

from typing import NamedTuple

from scheduler.batches.models import Batch, BatchState
from scheduler.reasons import Reason, because
from scheduler.steps.kinds import StepKind
from scheduler.steps.models import Step


class Standing(NamedTuple):
    reason: Reason | None = None
    stalled: bool = False
    """Nothing more will happen until somebody acts."""


def setback(step: Step) -> Reason | None:
    """What keeps the earlier batch itself from ever releasing the step."""
    earlier, number = step.earlier, step.earlier_id
    if step.is_released:
        return None
    if step.parted or not earlier or earlier.purge_at:
        return because("step_earlier_deleted", batch=number)
    if not step.may_read:
        return because("step_earlier_unshared", batch=number)
    if earlier.state == BatchState.REJECTED:
        return because("step_earlier_rejected", batch=number)
    if earlier.state == BatchState.FINISHED and earlier.failed:
        return because("step_earlier_failed", batch=number, count=earlier.failed)
    if earlier.state == BatchState.FINISHED and earlier.abandoned:
        return because("step_earlier_abandoned", batch=number)
    if earlier.has_ended:
        return because("step_earlier_cancelled", batch=number)
    return because("step_earlier_undecided", batch=number) if earlier.paused_itself else None


class Standings:
    """Of any number of batches, with one look at each step of their chains."""

    def __init__(self) -> None:
        self._known: dict[int, Standing] = {}

    def reason(self, batch: Batch) -> Reason | None:
        return self._of(batch).reason

    def is_stalled(self, batch: Batch) -> bool:
        return self._of(batch).stalled

    def _of(self, batch: Batch) -> Standing:
        if not batch.awaits or batch.state != BatchState.ACTIVE:
            return Standing()
        if batch.pk not in self._known:
            step = Step.objects.waiting().with_earlier().filter(batch=batch).first()
            self._known[batch.pk] = self._work_out(step) if step else Standing()
        return self._known[batch.pk]

    def _work_out(self, step: Step) -> Standing:
        batch, earlier = step.batch, step.source
        if batch.waiting and batch.follows != StepKind.AFTER:
            return Standing()  # It has jobs, and they wait for hosts as any others do.
        if reason := setback(step) or self._further_back(step):
            return Standing(reason, stalled=not (batch.running or step.has_more))
        if earlier and earlier.state == BatchState.PAUSED and not step.lenient:
            return Standing(because("step_earlier_paused", batch=earlier.pk))
        code = "step_follows" if batch.follows == StepKind.FROM else "step_waits"
        return Standing(because(code, batch=step.earlier_id))

    def _further_back(self, step: Step) -> Reason | None:
        if step.lenient or not step.source or not self.is_stalled(step.source):
            return None
        reason = self.reason(step.source) or {}
        cause = reason.get("cause", reason)  # Only the start of the trouble is told.
        return because("step_chain_stalled", batch=step.earlier_id, cause=cause)
