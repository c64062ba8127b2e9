"""A batch's holds on input files, which are what its submitter is charged for."""

from collections.abc import Callable, Iterable
from typing import Any

from django.db import transaction

from scheduler.batches.models import Batch, BatchFile
from scheduler.batches.supply import missing_file
from scheduler.database.sets import CHUNK, chunked
from scheduler.files import inputs
from scheduler.files.intake import Intake
from scheduler.files.models import InputFile
from scheduler.submitters import quota

_CONTENT = ("size", "sha256", "md5", "crc32", "data", "blob_id")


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
        # Big files reach the store before the locks are taken.
        staged = [sha256 for sha256 in chunk if sha256 in intake.files]
        stored = inputs.sizes(batch.submitter_id, staged)
        contents = {h: intake.files[h].store() for h in staged if h not in stored}
        if lender_id and lender_id != batch.submitter_id:
            lent = inputs.of(lender_id, chunk).values(*_CONTENT)
            contents |= {content["sha256"]: dict(content) for content in lent}
        with transaction.atomic():
            lock()
            _take_chunk(batch, chunk, contents, intake)


def _take_chunk(
    batch: Batch, hashes: list[str], contents: dict[str, dict[str, Any]], intake: Intake
) -> None:
    ledger = quota.lock(batch.submitter_id)
    ids = dict(inputs.of(batch.submitter_id, hashes).values_list("sha256", "pk"))
    new = []
    for sha256 in (sha256 for sha256 in hashes if sha256 not in ids):
        if sha256 not in intake.files and sha256 not in contents:
            raise missing_file(sha256)  # Its last holder was deleted a moment ago.
        content = contents.get(sha256) or intake.files[sha256].store()
        new.append(InputFile(submitter_id=batch.submitter_id, **content))
    intake.charge(ledger, sum(file.size for file in new))
    held = [*ids.values(), *(file.pk for file in InputFile.objects.bulk_create(new))]
    BatchFile.objects.bulk_create(
        (BatchFile(batch_id=batch.pk, file_id=pk) for pk in held), ignore_conflicts=True
    )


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
