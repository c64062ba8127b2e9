"""Before a deleted batch's rows go, its steps take over the files that they still need."""

from collections.abc import Callable
from contextlib import suppress

from django.db import transaction
from django.db.models import Value

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch, BatchFile
from scheduler.database.sets import CHUNK, insert_from
from scheduler.dispatch.models import Output
from scheduler.errors import NotFound
from scheduler.files import inputs
from scheduler.reasons import because
from scheduler.steps import feeding
from scheduler.steps.models import Loan, Step
from scheduler.submitters import quota


def part(earlier: Batch, renew: Callable[[], None]) -> None:
    """It can be run again after a crash. A step that is left waiting tells its owner why."""
    for step in Step.objects.filter(earlier=earlier).select_related("batch"):
        with suppress(NotFound):
            feeding.advance(step.batch, renew)
        _stop_lending(step)
        while _end_some_loans(step):
            renew()
        with suppress(NotFound):
            feeding.advance(step.batch, renew)


def _locked(step: Step) -> Batch | None:
    return Batch.objects.visible().locked().filter(pk=step.batch_id).first()


@transaction.atomic
def _stop_lending(step: Step) -> None:
    batch = _locked(step)
    is_first = Step.objects.filter(pk=step.pk, parted=False).update(parted=True, told=False)
    if (
        batch
        and is_first
        and (size := Loan.objects.filter(batch=batch).cost_to(batch.submitter_id))
    ):
        lifecycle.record(batch, because("step_took_over", batch=step.earlier_id, kept_bytes=size))


@transaction.atomic
def _end_some_loans(step: Step) -> bool:
    batch = _locked(step)
    chunk = list(Loan.objects.filter(batch=step.batch_id).values_list("pk", flat=True)[:CHUNK])
    loans = Loan.objects.filter(pk__in=chunk)
    if batch and (needed := dict(loans.needed().values_list("sha256", "output"))):
        _keep(batch, needed)
    loans.delete()
    return bool(chunk)


def _keep(batch: Batch, outputs: dict[str, int]) -> None:
    """Make outputs the batch's own inputs, even past its owner's quota, which loses nothing."""
    owner = batch.submitter_id
    ledger, stored = quota.lock(owner), inputs.sizes(owner, outputs)
    new = Output.objects.filter(pk__in=[pk for h, pk in outputs.items() if h not in stored])
    if sizes := list(new.values_list("size", flat=True)):
        inputs.copy(new, owner)
        quota.change(ledger, stored=sum(sizes))
    insert_from(BatchFile, inputs.of(owner, outputs), batch_id=Value(batch.pk), file_id="pk")
