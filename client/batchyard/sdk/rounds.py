"""A round of an open batch."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from batchyard.sdk.connection import Json
from batchyard.sdk.following import deadline_in
from batchyard.sdk.tasks import Task

if TYPE_CHECKING:
    from batchyard.sdk.batch import Batch
    from batchyard.sdk.feed import Feed

EMPTY: Json = {"number": 0, "first": 0, "jobs": 0, "sizes": [], "after": 0}
"""A round of nothing is never sent."""


class Round:
    """Jobs that were added together. Any thread may wait for them."""

    def __init__(self, feed: "Feed", data: Json, items: Sequence[Any] = ()) -> None:
        self._feed, self.data = feed, data
        self.batch: Batch = feed.batch
        self.number: int = data["number"]
        self.indexes = range(data["first"], data["first"] + data["jobs"])
        self.sizes: list[int] = data["sizes"]
        """Of a map: the items in each task."""
        self.items = list(items)
        self._starts = list(accumulate(self.sizes, initial=0))
        self.tasks: dict[int, Task] = {}
        """Those that have arrived, by index, in the order in which they ended."""
        self.unread: dict[int, Task] = {}
        """Those of them that the script has not been given."""

    def __repr__(self) -> str:
        return f"<Round {self.number} of batch {self.batch.id}: {len(self.indexes)} jobs>"

    @property
    def missing(self) -> int:
        return len(self.indexes) - len(self.tasks)

    def positions(self, index: int) -> range:
        """Of the items of the job with this index."""
        place = index - self.indexes.start
        return range(*self._starts[place : place + 2]) if self.sizes else range(0)

    def as_completed(self, timeout: float | None = None) -> Iterator[Task]:
        """Yield each job as it ends. A map raises `TaskFailed` for one that failed."""
        return self._feed.tasks_of(self, deadline_in(timeout), singly=True)

    def results(self, timeout: float | None = None) -> list[Any]:
        """Wait for all. A map gives the result for each item, and `add` the `Task` of each job."""
        ended = self._feed.tasks_of(self, deadline_in(timeout), singly=False)
        tasks = sorted(ended, key=lambda task: task.index)
        return [value for task in tasks for value in task.values] if self.sizes else tasks
