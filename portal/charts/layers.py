"""Where the stages and edges of a graph go, so that no box or label covers another.

Stages stand in layers, and every edge leads to a later one. A *place* is a distance across the
layers' direction. An edge that skips layers gets a straight lane of its own through them.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from statistics import fmean

Pair = tuple[int, int]
"""The stages that an edge joins, of which the first has the lower number."""


@dataclass(frozen=True)
class Layout:
    """The layer and the place of each stage, and the place of each edge's label and lane."""

    layers: list[int]
    stages: list[float]
    edges: list[float]
    breadth: float


@dataclass(eq=False)
class _Block:
    """A stage or a lane, which takes room in each of these layers, or a label between two."""

    layers: range
    breadth: float
    place: float = 0
    before: list["_Block"] = field(default_factory=list)
    after: list["_Block"] = field(default_factory=list)

    def feeds(self, other: "_Block") -> None:
        self.after.append(other)
        other.before.append(self)


@lru_cache(maxsize=64)  # A page asks again every few seconds.
def arrange(count: int, pairs: tuple[Pair, ...], box: float, label: float) -> Layout:
    """Of ``count`` stages. ``box`` and ``label`` are the breadths of a stage and of an edge."""
    layers = _layers(count, pairs)
    stages = [_Block(range(layer, layer + 1), box) for layer in layers]
    lanes = {}
    for number, (source, target) in enumerate(pairs):
        if skipped := range(layers[source] + 1, layers[target]):
            lanes[number] = lane = _Block(skipped, label)
            stages[source].feeds(lane)
            lane.feeds(stages[target])
        else:
            stages[source].feeds(stages[target])
    for forwards in (True, False, True):
        _sweep([*stages, *lanes.values()], forwards)

    edges = {number: lane.place for number, lane in lanes.items()}
    midpoints: dict[int, dict[int, float]] = defaultdict(dict)
    for number, (source, target) in enumerate(pairs):
        if number not in lanes:
            midpoints[layers[source]][number] = (stages[source].place + stages[target].place) / 2
    for layer, gap in midpoints.items():
        labels = {n: _Block(range(0), label, gap[n]) for n in sorted(gap, key=gap.__getitem__)}
        passing = [lane for lane in lanes.values() if layer in lane.layers[:-1]]
        _settle(list(labels.values()), passing)
        edges |= {number: block.place for number, block in labels.items()}

    spans = [(stage.place, box) for stage in stages] + [(place, label) for place in edges.values()]
    first = min(place - breadth / 2 for place, breadth in spans)
    return Layout(
        layers,
        [stage.place - first for stage in stages],
        [edges[number] - first for number in range(len(pairs))],
        max(place + breadth / 2 for place, breadth in spans) - first,
    )


def _layers(count: int, pairs: Sequence[Pair]) -> list[int]:
    """Each stage as early as it can be, but a source right before the first that reads it."""
    layers = [0] * count
    for source, target in sorted(pairs):
        layers[target] = max(layers[target], layers[source] + 1)
    for stage in {source for source, _ in pairs} - {target for _, target in pairs}:
        layers[stage] = min(layers[target] for source, target in pairs if source == stage) - 1
    return layers


def _sweep(blocks: Sequence[_Block], forwards: bool) -> None:
    """Layer by layer, put each block level with its neighbours in those already passed."""
    beginning: dict[int, list[_Block]] = defaultdict(list)
    for block in blocks:
        beginning[block.layers[0 if forwards else -1]].append(block)

    def wish(block: _Block) -> float:
        return fmean(each.place for each in (block.before if forwards else block.after) or [block])

    placed: list[_Block] = []
    for layer in sorted(beginning, reverse=not forwards):
        passing = [lane for lane in placed if layer in lane.layers]
        new = sorted(beginning[layer], key=lambda block: (wish(block), block.place))
        for block in new:
            block.place = wish(block)
        _settle(new, passing)
        placed = [*passing, *new]


def _settle(blocks: Sequence[_Block], fixed: Sequence[_Block]) -> None:
    """Move ``blocks``, which are in order, until they are clear of each other and of ``fixed``."""
    for number, (block, place) in enumerate(zip(blocks, _spread(blocks), strict=True)):
        block.place = _nearest_free(place, block.breadth, [*fixed, *blocks[:number]])


def _spread(blocks: Sequence[_Block]) -> list[float]:
    """Places near their own, in the same order, with room for each one's breadth.

    Those that would overlap move as one group, which is centred where its members were.
    """
    ends = accumulate(block.breadth for block in blocks)
    packed = [end - block.breadth / 2 for end, block in zip(ends, blocks, strict=True)]
    groups: list[list[float]] = []
    for block, tight in zip(blocks, packed, strict=True):
        shifts = [block.place - tight]
        while groups and fmean(groups[-1]) > fmean(shifts):
            shifts += groups.pop()
        groups.append(shifts)
    shifts = [shift for group in groups for shift in [round(fmean(group))] * len(group)]
    return [tight + shift for tight, shift in zip(packed, shifts, strict=True)]


def _nearest_free(place: float, breadth: float, others: Sequence[_Block]) -> float:
    def first_free(direction: int) -> float:
        found = place
        for other in sorted(others, key=lambda other: direction * other.place):
            if abs(found - other.place) < (clear := (breadth + other.breadth) / 2):
                found = other.place + direction * clear
        return found

    return min(first_free(1), first_free(-1), key=lambda found: abs(found - place))
