"""What a submitter is charged for, item by item."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import Exists, F, OuterRef, QuerySet, Sum

from scheduler.batches.models import Batch, BatchFile
from scheduler.database.prepared import prepared
from scheduler.datasets import charges
from scheduler.files.models import Upload
from scheduler.steps.models import Loan
from scheduler.submitters.models import Submitter


@dataclass
class Item:
    """A dataset, a batch, or an upload or broadcast. A file counts under the first of these."""

    kind: str
    id: str
    name: str
    input_bytes: int = 0
    output_bytes: int = 0
    log_bytes: int = 0
    package_bytes: int = 0
    upload_bytes: int = 0
    frees_bytes: int = 0
    upload_id: UUID | None = None

    @property
    def bytes(self) -> int:
        produced = self.output_bytes + self.log_bytes + self.package_bytes
        return self.input_bytes + produced + self.upload_bytes


def itemise(submitter: Submitter) -> list[Item]:
    """The items, largest first. They add up to the ledger's ``used_bytes``."""
    items = [*_datasets(submitter), *_batches(submitter), *_uploads(submitter)]
    return sorted(items, key=lambda item: -item.bytes)


def _datasets(submitter: Submitter) -> list[Item]:
    return [
        Item("dataset", str(dataset.pk), str(dataset), charged, frees_bytes=freed)
        for dataset, charged, freed in charges.of(submitter)
    ]


@prepared
def _inputs_by_batch(submitter: int) -> QuerySet[BatchFile, tuple[int, int, int]]:
    """Each batch, the bytes of inputs that count under it, and those that deleting it frees."""
    holds = BatchFile.objects.filter(file=OuterRef("file"))
    oldest = ~Exists(holds.filter(batch__lt=OuterRef("batch"))) & ~charges.is_in_dataset()
    alone = ~Exists(holds.exclude(batch=OuterRef("batch"))) & ~charges.is_in_dataset()
    alone_with_no_upload = alone & ~Exists(Upload.objects.filter(file=OuterRef("file")))
    return (
        BatchFile.objects.filter(batch__submitter=submitter)
        .values_list("batch")
        .annotate(
            charged=Sum("file__size", filter=oldest, default=0),
            freed=Sum("file__size", filter=alone_with_no_upload, default=0),
        )
    )


def _batches(submitter: Submitter) -> list[Item]:
    # PostgreSQL gives its sums as decimals.
    inputs = {pk: tuple(map(int, sums)) for pk, *sums in _inputs_by_batch(submitter.pk)}
    items = []
    for batch in Batch.objects.filter(submitter=submitter).defer("prepared").order_by("pk"):
        charged, freed = inputs.get(batch.pk, (0, 0))
        if not batch.purge_at or charged:
            produced = (batch.output_bytes, batch.log_bytes, batch.package_bytes)
            frees = freed + batch.produced_bytes
            if batch.has_steps:  # Those keep what they still need.
                frees -= Loan.objects.filter(batch__step__earlier=batch).cost_to(submitter.pk)
            items.append(Item("batch", str(batch.pk), batch.name, charged, *produced, 0, frees))
    return items


def _uploads(submitter: Submitter) -> list[Item]:
    twins = Upload.objects.filter(file=OuterRef("file"))
    uploads = Upload.objects.filter(submitter=submitter).annotate(
        is_held=Exists(BatchFile.objects.filter(file=OuterRef("file"))) | charges.is_in_dataset(),
        has_twin=Exists(twins.exclude(pk=OuterRef("pk"))),
        follows_twin=Exists(twins.filter(pk__lt=OuterRef("pk"))),
        broadcast_id=F("broadcast"),
    )
    items = []
    for upload in uploads.order_by("expires_at"):
        stored = upload.length if upload.file_id and not upload.is_held else 0
        charged = upload.reserved_bytes + (0 if upload.follows_twin else stored)
        frees = upload.reserved_bytes + (0 if upload.has_twin else stored)
        kind, pk = (
            ("broadcast", upload.broadcast_id) if upload.broadcast_id else ("upload", upload.pk)
        )
        sizes = {"upload_bytes": charged, "frees_bytes": frees}
        items.append(Item(kind, str(pk), upload.name, upload_id=upload.pk, **sizes))
    return items
