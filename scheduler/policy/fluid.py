"""The pool as a fluid: how much work is handed out before each batch's last job is."""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass

from scheduler.policy import priorities
from scheduler.policy.facts import Account


@dataclass(frozen=True, slots=True)
class Place:
    """A batch's logical start and end, and all the work that goes out before each."""

    start: float
    end: float
    work_before_start: float
    work_before_end: float


class _Level:
    """Submitters' queues fill like joined vessels, each as wide as its share."""

    def __init__(self, spans: list[tuple[float, float, float]]) -> None:
        edges = sorted(e for low, high, width in spans for e in ((low, width), (high, -width)))
        self._levels = [level for level, _ in edges]
        self._below: list[tuple[float, float]] = []
        work = width = last = 0.0
        for level, change in edges:
            work, width, last = work + width * (level - last), width + change, level
            self._below.append((work, max(width, 0)))

    def work_below(self, level: float) -> float:
        if not (position := bisect_right(self._levels, level)):
            return 0
        work, width = self._below[position - 1]
        return work + width * (level - self._levels[position - 1])


def places(accounts: Collection[Account]) -> dict[int, Place]:
    spans, stretches = [], {}
    for account in accounts:
        first = end = priorities.logical_start(account)
        for batch in priorities.own_order(account, account.batches):
            start, end = end, priorities.charged(end, batch.waiting * batch.job_work, account.share)
            stretches[batch.id] = (start, end)
        spans.append((first, end, account.share))
    level = _Level(spans)
    return {
        pk: Place(start, end, level.work_below(start), level.work_below(end))
        for pk, (start, end) in stretches.items()
    }
