"""How the items of a map are grouped into jobs."""

from datetime import datetime

from scheduler.batches.models import Batch
from scheduler.policy import grouping, timing
from scheduler.rounds import paces, slots
from scheduler.rounds.keys import MAX_JOBS


def sizes(batch: Batch, items: int, groups: int | None, now: datetime) -> list[int]:
    """The items in each job of a new round. ``groups`` fixes that many equal ones."""
    if groups or items <= 1:
        return grouping.equal(items, groups or 1)
    there = slots.at_hand(batch, now, items)
    timings = paces.of_slots(batch, there) if batch.times_hosts else []
    if not (usual := timing.typical(timings)):
        return grouping.blind(items, sum(there.values()), MAX_JOBS)
    # Without a plan, any host may get any job.
    return grouping.measured(
        items, timings if batch.is_planned else [usual] * len(timings), MAX_JOBS
    )
