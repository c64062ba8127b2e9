"""The sizes of a map's jobs: few, so that their fixed costs are small, and ever smaller.

Each slot's share of the items is cut into pieces that shrink evenly, such as 4, 3, 2 and 1 tenths.
The first is then no great loss if its host vanishes, and the last let the hosts end together.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from scheduler.policy.timing import Timing

OVERHEAD = 0.025
"""The part of a round that may go into the fixed costs of cutting it finer."""
PIECES = 6
"""Of each slot's share, unless that would make them longer than `LONG_SECONDS`."""
LONG_SECONDS = 30
MOST_PIECES = 50
FEWEST_BLIND = 24
"""Jobs of a round of which nothing is known, so that hosts that come later find some."""


def equal(items: int, groups: int) -> list[int]:
    count = min(items, groups)
    return [items // count + (n < items % count) for n in range(count)]


def blind(items: int, slots: int, most: int) -> list[int]:
    """With no measurement yet. The first job of each slot is one of the smallest."""
    slots = max(min(slots, items, most // 2), 1)
    pieces = min(max(PIECES, math.ceil(FEWEST_BLIND / slots)), most // slots - 1)
    probe = _cut(1, pieces)[-1] / 2
    return _whole(items, [probe, *_cut(1, pieces)] * slots)


def measured(items: int, slots: Sequence[Timing], most: int) -> list[int]:
    """``slots`` has a timing for each, and the round is to have at ``most`` so many jobs."""
    slots = sorted(slots, key=lambda timing: timing.of(1))[: min(items, most)]
    seconds = _level(items, slots)
    parts = []
    for timing in (timing for timing in slots if timing.per_job < seconds):
        affordable = 1 + OVERHEAD * seconds / max(timing.per_job, 1e-9)
        wanted = min(max(PIECES, seconds / LONG_SECONDS), MOST_PIECES)
        pieces = int(min(affordable, wanted, most // len(slots)))
        parts += _cut((seconds - pieces * timing.per_job) / timing.per_item, pieces)
    return _whole(items, parts)


def _level(items: int, slots: Iterable[Timing]) -> float:
    """When all would end together, with one job for each slot that helps at all."""
    seconds, rate, lost = math.inf, 0.0, 0.0
    for timing in sorted(slots, key=lambda timing: timing.per_job):
        if timing.per_job < seconds:
            rate += 1 / timing.per_item
            lost += timing.per_job / timing.per_item
            seconds = (items + lost) / rate
    return seconds


def _cut(share: float, pieces: int) -> list[float]:
    return [share * 2 * n / (pieces * (pieces + 1)) for n in range(pieces, 0, -1)]


def _whole(items: int, parts: Sequence[float]) -> list[int]:
    """Whole items in these proportions, the biggest first. Parts of less than one are pooled."""
    scale = items / sum(parts)
    cuts = map(round, accumulate((part * scale for part in sorted(parts)), initial=0))
    return sorted((stop - start for start, stop in pairwise(cuts) if stop > start), reverse=True)
