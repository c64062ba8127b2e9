"""What must always be true of a submitter's datasets."""

from collections.abc import Iterator

from django.db.models import QuerySet

from scheduler.database.tallies import Figures, Rows, tally
from scheduler.datasets.models import DatasetFile, DatasetVersion
from scheduler.submitters.models import Submitter


def _versions(owner: int) -> QuerySet[DatasetVersion]:
    return DatasetVersion.objects.whole().filter(dataset__owner=owner)


@tally(Submitter)
def _figures(owner: int) -> Figures:
    holds = DatasetFile.objects.filter(version__dataset__owner=owner)
    return {"strays": Rows(holds.exclude(file__submitter=owner)), "whole": Rows(_versions(owner))}


def violations(owner: Submitter) -> Iterator[str]:
    counts = _figures(owner.pk)
    if counts["strays"]:
        yield f"{counts['strays']} holds of datasets are on others' files."
    for version in _versions(owner.pk).defer("data") if counts["whole"] else ():
        held = set(version.holds.values_list("file__sha256", flat=True))
        try:
            listed = {file.sha256 for file in version.listed()}
        except (OSError, ValueError):
            yield f"The list of the files of the dataset {version} cannot be read."
        else:
            if held != listed:
                yield f"The dataset {version} lists {len(listed)} contents, and holds {len(held)}."
