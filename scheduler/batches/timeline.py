"""When a batch's jobs ended and how long they ran, from a sample if there are many."""

import random
from dataclasses import dataclass
from datetime import datetime

from scheduler.batches.models import Batch
from scheduler.dispatch.models import AttemptState

SAMPLE = 512
LONGEST = 1e9
"""Seconds. A host can report any run time at all."""


@dataclass
class Timeline:
    ended: list[tuple[datetime, int]]  # How many jobs had ended by each moment.
    run_seconds: list[float]  # Of jobs that succeeded, shortest first.
    is_sample: bool


def of(batch: Batch) -> Timeline:
    rows = batch.jobs.filter(sequence__in=_sample(batch.sequence)).values_list(
        "sequence", "attempts__state", "attempts__ended_at", "attempts__elapsed_seconds"
    )
    moments: dict[int | None, datetime] = {}
    run_seconds = []
    for sequence, state, ended_at, seconds in rows:
        if ended_at:
            moments[sequence] = max(ended_at, moments.get(sequence, ended_at))
        if state == AttemptState.ACCEPTED and seconds is not None:
            run_seconds.append(min(seconds, LONGEST))
    # A retry leaves gaps in the sequence, so a job's place is its rank among those that were found.
    each = (batch.succeeded + batch.failed) / max(len(moments), 1)
    ended = [(at, round(n * each)) for n, at in enumerate(sorted(moments.values()), 1)]
    return Timeline(ended, sorted(run_seconds), is_sample=batch.sequence > SAMPLE)


def _sample(last: int) -> list[int]:
    """A number from each of equal stretches, and the last.

    Even steps could keep time with a grid, and meet one of its values alone. The stretches and the
    draws stay the same as the batch goes on, so that a chart does not flicker.
    """
    stretch = 1 << max((last - 1) // SAMPLE, 0).bit_length()
    draws = random.Random(stretch)
    drawn = (start + draws.randrange(stretch) for start in range(1, last + 1, stretch))
    return sorted({min(number, last) for number in drawn} | {last}) if last else []
