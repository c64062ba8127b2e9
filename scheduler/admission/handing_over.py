"""Giving a batch to another submitter, with what it is charged."""

from django.db import transaction

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch, BatchFile
from scheduler.database.sets import chunked
from scheduler.files import inputs
from scheduler.files.models import InputFile
from scheduler.remote.models import RemoteBatch
from scheduler.submitters import quota
from scheduler.submitters.models import Ledger, Submitter


@transaction.atomic
def hand_over(batch: Batch, heir: Submitter) -> None:
    """Move an ended batch, even past the heir's quota: a full quota loses nothing."""
    lifecycle.lock(batch)
    if batch.submitter_id == heir.pk:
        return
    ledgers = quota.lock_all([batch.submitter_id, heir.pk])
    giver, taker = ledgers[batch.submitter_id], ledgers[heir.pk]
    for file_ids in chunked(list(batch.holds.values_list("file", flat=True))):
        _move_holds(batch, file_ids, giver, taker)
    quota.change(giver, stored=-batch.produced_bytes)
    quota.change(taker, stored=batch.produced_bytes)
    # The heir may have used the same key, and has not been warned of any expiry.
    batch.submitter, batch.idempotency_key, batch.expiry_warned_at = heir, "", None
    batch.save()
    RemoteBatch.objects.filter(batch=batch).update(expires_at=None)


def _move_holds(batch: Batch, file_ids: list[int], giver: Ledger, taker: Ledger) -> None:
    """The taker pays for the files that are new to them, and the giver for those still held."""
    files = InputFile.objects.filter(pk__in=file_ids)
    theirs = inputs.of(taker.submitter_id, files.values_list("sha256", flat=True))
    held, copies = list(theirs.values_list("pk", flat=True)), []
    for file in files.exclude(sha256__in=theirs.values("sha256")):
        file.pk, file.submitter_id = None, taker.submitter_id
        copies.append(file)
    held += [copy.pk for copy in InputFile.objects.bulk_create(copies)]
    quota.change(taker, stored=sum(copy.size for copy in copies))
    batch.holds.filter(file__in=file_ids).delete()
    BatchFile.objects.bulk_create(BatchFile(batch=batch, file_id=pk) for pk in held)
    inputs.drop_unheld(giver, file_ids)
