"""How many items pass each stage and edge for one item of the sources, before any is measured."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple


class Way(NamedTuple):
    """An edge, and the stream of its source that feeds it."""

    source: int
    target: int
    stream: str = ""


class Flows(NamedTuple):
    stages: list[float]
    edges: list[float]


def flows(stages: int, ways: Sequence[Way], dealers: Collection[int] = ()) -> Flows:
    """Each source gives one item, and any other stage one on each stream for each that it reads.

    A stream's edges each get a copy, or share the items if its stage is one of ``dealers``.
    """
    fed = {way.target for way in ways}
    width = Counter((way.source, way.stream) for way in ways)
    found = Flows([float(stage not in fed) for stage in range(stages)], [0.0] * len(ways))
    for edge, way in sorted(enumerate(ways), key=lambda pair: pair[1].source):
        shared_by = width[way.source, way.stream] if way.source in dealers else 1
        found.edges[edge] = found.stages[way.source] / shared_by
        found.stages[way.target] += found.edges[edge]
    return found
