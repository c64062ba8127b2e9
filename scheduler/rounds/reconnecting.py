"""A script that is run again opens its batch with the same idempotency key."""

from typing import Any

from django.utils import timezone

from scheduler.batches import submitting
from scheduler.batches.drafts import Draft
from scheduler.batches.models import Batch, BatchState
from scheduler.batches.recipes import Recipe
from scheduler.errors import Conflict, Refusal
from scheduler.files import uploads
from scheduler.files.intake import Intake
from scheduler.phrases import gettext as _
from scheduler.rounds import closing


def reconnect(batch: Batch, intake: Intake, data: Any) -> Batch:
    """The batch that has the key. One that was cancelled hands the key on to a new one."""
    if batch.state == BatchState.CANCELLED:
        Batch.objects.filter(pk=batch.pk).update(idempotency_key="")
        return submitting.submit(intake, data, idempotency_key=batch.idempotency_key)
    _require_same(batch, intake, data)
    closing.attend(batch, timezone.now())
    return batch


def _require_same(batch: Batch, intake: Intake, data: Any) -> None:
    """Refuse a submission whose jobs would differ, since it would be handed the old results."""
    try:
        with Draft(intake, data) as draft:
            draft.check()
    except Refusal as refusal:
        if refusal.code == "missing_file":
            return  # The request is a repeat of the first, which has used up their uploads.
        raise
    for upload in draft.supply.uploads:
        uploads.terminate(upload)
    new = draft.new_batch()
    if _program(new, draft.recipe) != _program(batch, batch.plan.recipe):
        text = _(
            "Batch %(batch)d has this key, but another command, other parameters or other files. "
            "To start afresh, use a new key, or cancel or delete that batch."
        )
        raise Conflict("key_taken", text, batch=batch.pk)


def _program(batch: Batch, recipe: Recipe) -> tuple[object, ...]:
    """What decides the results. Needs and the name do not."""
    environment = batch.environment and batch.environment.blueprint
    software = (batch.app_id, batch.image, batch.vm, environment, recipe.command)
    return (*software, recipe.params, set(recipe.sent_files), recipe.datasets, recipe.outputs)
