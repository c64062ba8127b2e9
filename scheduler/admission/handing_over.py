"""Giving a batch to another submitter, with what it is charged."""

from django.db import transaction
from django.db.models import Value

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch, BatchFile
from scheduler.database.sets import chunked, insert_from
from scheduler.files import inputs
from scheduler.remote.models import RemoteBatch
from scheduler.submitters import quota
from scheduler.submitters.models import Submitter


@transaction.atomic
def hand_over(batch: Batch, heir: Submitter) -> None:
    """Move an ended batch, even past the heir's quota: a full quota loses nothing."""
    lifecycle.lock(batch)
    if batch.submitter_id == heir.pk:
        return
    ledgers = quota.lock_all([batch.submitter_id, heir.pk])
    giver, taker = ledgers[batch.submitter_id], ledgers[heir.pk]
    for file_ids in chunked(list(batch.holds.values_list("file", flat=True))):
        batch.holds.filter(file__in=file_ids).delete()
        insert_from(BatchFile, inputs.give(file_ids, taker), batch_id=Value(batch.pk), file_id="pk")
        inputs.drop_unheld(giver, file_ids)
    quota.change(giver, stored=-batch.produced_bytes)
    quota.change(taker, stored=batch.produced_bytes)
    # The heir may have used the same key, and has not been warned of any expiry.
    batch.submitter, batch.idempotency_key, batch.expiry_warned_at = heir, "", None
    batch.save()
    RemoteBatch.objects.filter(batch=batch).update(expires_at=None)
