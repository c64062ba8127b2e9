"""A submitter's share over a span of time, as the API and the Share page both give it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from scheduler.regulation import shares
from scheduler.regulation.models import Regulation
from scheduler.submitters.models import Submitter

SPANS = {
    "3h": (timedelta(minutes=5), 36),
    "day": (timedelta(minutes=30), 48),
    "week": (timedelta(hours=3), 56),
    "month": (timedelta(hours=12), 60),
}
"""The length of each span's steps, and their number."""
DEFAULT_SPAN = "day"


@dataclass
class Statement:
    span: str
    step: timedelta
    steps: list[shares.Step]
    share: float
    effective_share: float
    pool_fraction: float | None  # None while they have no work that a host can run.

    @property
    def step_seconds(self) -> float:
        return self.step.total_seconds()

    @property
    def entitled(self) -> float:
        return sum(step.entitled for step in self.steps)

    @property
    def received(self) -> float:
        return sum(step.received for step in self.steps)


def of(submitter: Submitter, span: str, now: datetime) -> Statement:
    step, count = SPANS[span]
    regulation = Regulation.load()
    effective = regulation.share_of(submitter)
    is_active = str(submitter.pk) in regulation.shares
    return Statement(
        span=span,
        step=step,
        steps=shares.history(submitter, now, step=step, steps=count),
        share=submitter.share,
        effective_share=effective,
        pool_fraction=effective / sum(regulation.shares.values()) if is_active else None,
    )
