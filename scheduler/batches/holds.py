"""A batch's holds on input files, which are what its submitter is charged for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Value

from scheduler.batches.models import Batch, BatchFile
from scheduler.batches.supply import missing_file
from scheduler.database.sets import CHUNK, chunked, insert_from
from scheduler.files import inputs
from scheduler.files.intake import Intake
from scheduler.files.models import InputFile
from scheduler.submitters import quota


def take(
    batch: Batch,
    hashes: Iterable[str],
    intake: Intake,
    lock: Callable[[], None],
    *,
    lender_id: int | None = None,
) -> None:
    """Hold files, storing and charging those that are new. Any not staged are the lender's.

    ``lock`` runs first in each transaction. It locks the batch, and raises if that is gone.
    """
    for chunk in chunked(hashes):
        contents = intake.store_new(chunk)
        with transaction.atomic():
            lock()
            _take_chunk(batch, chunk, contents, intake, lender_id or batch.submitter_id)


@contextmanager
def taking(
    batch: Batch, hashes: Iterable[str], intake: Intake, lock: Callable[[], None]
) -> Iterator[None]:
    """As `take`, with the block in the last transaction. A refusal there undoes that one."""
    listed = list(hashes)
    take(batch, listed[CHUNK:], intake, lock)
    contents = intake.store_new(last := listed[:CHUNK])
    with transaction.atomic():
        lock()
        if last:
            _take_chunk(batch, last, contents, intake, batch.submitter_id)
        yield


def _take_chunk(
    batch: Batch,
    hashes: list[str],
    contents: dict[str, dict[str, Any]],
    intake: Intake,
    lender_id: int,
) -> None:
    owner = batch.submitter_id
    ledger = quota.lock(owner)
    stored = inputs.sizes(owner, hashes)
    lacking = [sha256 for sha256 in hashes if sha256 not in stored]
    staged = (contents.get(h) or intake.files[h].store() for h in lacking if h in intake.files)
    new = InputFile.objects.bulk_create(InputFile(submitter_id=owner, **each) for each in staged)
    borrowed = _borrow(owner, [h for h in lacking if h not in intake.files], lender_id)
    intake.charge(ledger, sum(file.size for file in new) + borrowed)
    insert_from(BatchFile, inputs.of(owner, hashes), batch_id=Value(batch.pk), file_id="pk")


def _borrow(owner_id: int, hashes: list[str], lender_id: int) -> int:
    """Give the owner rows of their own for the lender's content, and return its size."""
    if not hashes:
        return 0
    inputs.copy(inputs.of(lender_id, hashes), owner_id)
    sizes = inputs.sizes(owner_id, hashes)
    for sha256 in set(hashes) - sizes.keys():  # Its last holder was deleted a moment ago.
        raise missing_file(sha256)
    return sum(sizes.values())


def release(batch: Batch, only: str | None = None) -> None:
    """Let go of all the batch's files, or of one, and credit those that nothing else holds."""
    holds = BatchFile.objects.filter(batch=batch, **({"file__sha256": only} if only else {}))
    while True:
        with transaction.atomic():
            ledger = quota.lock(batch.submitter_id)
            chunk = dict(holds.values_list("pk", "file_id")[:CHUNK])
            BatchFile.objects.filter(pk__in=chunk).delete()
            inputs.drop_unheld(ledger, chunk.values())
        if len(chunk) < CHUNK:
            return
