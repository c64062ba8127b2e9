"""Finding what has moved in front of a fixed camera."""

import re
from collections.abc import Sequence
from operator import add, sub
from typing import NamedTuple

from pictures import Picture

THRESHOLD = 45  # Of 255: by how much a spot must differ from the background.
LEAST_AREA = 20  # Pixels. Anything smaller is noise.


class Run(NamedTuple):
    """White pixels side by side, from ``start`` to before ``end``."""

    y: int
    start: int
    end: int


class Blob(NamedTuple):
    x: float
    y: float
    area: int


def background(samples: Sequence[Picture]) -> Picture:
    """Each pixel's median, which leaves out whatever only passes by."""
    histories = zip(*(sample.pixels for sample in samples), strict=True)
    return Picture(samples[0].width, bytes(sorted(h)[len(h) // 2] for h in histories))


def changes(frame: Picture, empty: Picture) -> Picture:
    """White where the mean of the 3 by 3 pixels around differs from that of the background."""
    across = []
    for row, behind in zip(frame.rows(), empty.rows(), strict=True):
        gaps = list(map(sub, row, behind))
        across.append(list(map(add, map(add, [0, *gaps], gaps), [*gaps[1:], 0])))
    border, limit = [0] * frame.width, 9 * THRESHOLD
    mask = bytearray()
    for above, here, below in zip([border, *across], across, [*across[1:], border], strict=False):
        sums = map(add, map(add, above, here), below)
        mask.extend([0 if -limit <= total <= limit else 255 for total in sums])
    return Picture(frame.width, bytes(mask))


def blobs(mask: Picture) -> list[Blob]:
    """The white regions, from the top down."""
    ended: list[list[Run]] = []
    growing: list[list[Run]] = []
    for y, row in enumerate(mask.rows()):
        for match in re.finditer(b"\xff+", row):
            run = Run(y, *match.span())
            met = [region for region in growing if _touches(run, region)]
            growing = [region for region in growing if region not in met]
            growing.append([*sorted(each for region in met for each in region), run])
        ended += [region for region in growing if region[-1].y < y]
        growing = [region for region in growing if region[-1].y == y]
    return [blob for blob in map(_blob, sorted(ended + growing)) if blob.area >= LEAST_AREA]


def _touches(run: Run, region: list[Run]) -> bool:
    for other in reversed(region):
        if other.y < run.y - 1:
            break
        if other.y < run.y and other.start <= run.end and run.start <= other.end:
            return True
    return False


def _blob(region: list[Run]) -> Blob:
    area = sum(end - start for _, start, end in region)
    x = sum((end - start) * (start + end - 1) / 2 for _, start, end in region) / area
    y = sum((end - start) * row for row, start, end in region) / area
    return Blob(round(x, 1), round(y, 1), area)
