"""The links that may have become slower since they were measured."""

from collections.abc import Sequence

from batchyard.stages import Meter
from scheduler.pipelines import meters, ports
from scheduler.pipelines.graph import Graph
from scheduler.policy.bandwidths import Pair
from scheduler.policy.placement.facts import Placement

SHORT = 0.7
"""Of the predicted rate."""
MOSTLY = 0.5


def slow_links(
    graph: Graph, placed: Placement, recent: Sequence[Meter], predicted: float
) -> set[Pair]:
    """If the pipeline falls short, those whose sender waits to write and receiver to read."""
    if sum(meters.rate(graph, n, recent[n]) for n in ports.sources(graph)) >= SHORT * predicted:
        return set()
    return {
        (placed[edge.source], placed[edge.target])
        for edge in graph.edges
        if placed[edge.source] != placed[edge.target]
        if recent[edge.source].blocked_seconds > MOSTLY * recent[edge.source].seconds
        if recent[edge.target].starved_seconds > MOSTLY * recent[edge.target].seconds
    }
