"""What an owner's datasets take of the quota. A file counts under the first that held it."""

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum

from scheduler.batches.models import BatchFile
from scheduler.datasets.models import Dataset, DatasetFile, DatasetVersion
from scheduler.files.models import Upload
from scheduler.submitters.models import Submitter

_OF_FILE = {"file": OuterRef("file")}


def is_in_dataset() -> Exists:
    """Of a row that points to a file."""
    return Exists(DatasetFile.objects.filter(**_OF_FILE))


def of(owner: Submitter) -> list[tuple[Dataset, int, int]]:
    """Each dataset, the bytes that count under it, and those that deleting it would free."""
    if not (datasets := list(owner.datasets.select_related("group").order_by("pk"))):
        return []
    others = DatasetFile.objects.exclude(version__dataset=OuterRef("version__dataset"))
    rows = _first_holds().filter(version__dataset__owner=owner).values_list("version__dataset")
    sums = rows.annotate(
        charged=Sum("file__size"), freed=Sum("file__size", filter=_unheld_by(others), default=0)
    )
    sizes = {pk: (charged, freed) for pk, charged, freed in sums}
    return [(dataset, *sizes.get(dataset.pk, (0, 0))) for dataset in datasets]


def freed_by(versions: QuerySet[DatasetVersion]) -> int:
    holds = _first_holds().filter(version__in=versions)
    alone = holds.filter(_unheld_by(DatasetFile.objects.exclude(version__in=versions)))
    return alone.aggregate(total=Sum("file__size", default=0))["total"]


def _first_holds() -> QuerySet[DatasetFile]:
    """One for each file."""
    earlier = DatasetFile.objects.filter(**_OF_FILE, pk__lt=OuterRef("pk"))
    return DatasetFile.objects.filter(~Exists(earlier))


def _unheld_by(others: QuerySet[DatasetFile]) -> Q:
    """Nor by any batch or upload."""
    holders = (others, BatchFile.objects.all(), Upload.objects.all())
    return Q(*(~Exists(rows.filter(**_OF_FILE)) for rows in holders))
