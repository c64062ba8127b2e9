"""What must always be true of a submitter's datasets."""

from collections.abc import Iterator

from scheduler.datasets.models import DatasetFile, DatasetVersion
from scheduler.submitters.models import Submitter


def violations(owner: Submitter) -> Iterator[str]:
    holds = DatasetFile.objects.filter(version__dataset__owner=owner)
    if count := holds.exclude(file__submitter=owner).count():
        yield f"{count} holds of datasets are on others' files."
    for version in DatasetVersion.objects.whole().filter(dataset__owner=owner).defer("data"):
        held = set(version.holds.values_list("file__sha256", flat=True))
        try:
            listed = {file.sha256 for file in version.listed()}
        except (OSError, ValueError):
            yield f"The list of the files of the dataset {version} cannot be read."
        else:
            if held != listed:
                yield f"The dataset {version} lists {len(listed)} contents, and holds {len(held)}."
