from collections.abc import Collection, Iterable

from msgspec import Struct

from scheduler.errors import Refusal
from scheduler.phrases import gettext as _


class DatasetRef(Struct, frozen=True):
    """The version of a dataset that a batch started with. It outlasts the version itself."""

    name: str
    group: str
    number: int
    digest: str
    listing_bytes: int
    total_bytes: int
    dataset_id: int
    version_id: int

    def __str__(self) -> str:
        """As a submission names it."""
        return f"{self.full_name}@{self.number}"

    @property
    def full_name(self) -> str:
        return qualified(self.group, self.name)


def qualified(group: str, name: str) -> str:
    return f"{group}/{name}" if group else name


def check_clear_of(datasets: Collection[DatasetRef], paths: Iterable[str]) -> None:
    """No input or output may be, or lie in, a dataset's folder."""
    taken = {dataset.name for dataset in datasets}
    for path in paths if taken else ():
        if (name := path.partition("/")[0]) in taken:
            text = _(
                "The dataset “%(name)s” is a read-only part of each job's folder, so no input or "
                "output can be called “%(path)s”. Rename that."
            )
            raise Refusal("duplicate_name", text, field="datasets", name=name, path=path)
