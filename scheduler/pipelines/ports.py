"""The streams of each stage, which follow from the edges."""

from collections import defaultdict

from batchyard import wire
from scheduler.pipelines.graph import Graph


def part_of(graph: Graph, number: int) -> wire.Part:
    return wire.Part(inlets(graph, number), outlets(graph, number), graph.stages[number].live)


def inlets(graph: Graph, number: int) -> list[wire.Port]:
    """Items are divided by their sender, so an inlet's framing is that of its first edge."""
    merged = defaultdict(list)
    for position, edge in enumerate(graph.edges):
        if edge.target == number:
            merged[edge.target_pipe].append(position)
    senders = (graph.stages[graph.edges[edges[0]].source] for edges in merged.values())
    return [
        wire.Port(pipe, tuple(edges), sender.framing, sender.item_bytes)
        for (pipe, edges), sender in zip(merged.items(), senders, strict=True)
    ]


def outlets(graph: Graph, number: int) -> list[wire.Port]:
    stage, fed = graph.stages[number], defaultdict(list)
    for position, edge in enumerate(graph.edges):
        if edge.source == number:
            fed[edge.source_pipe].append(position)
    return [
        wire.Port(pipe, tuple(edges), stage.framing, stage.item_bytes, stage.deals)
        for pipe, edges in fed.items()
    ]


def sources(graph: Graph) -> list[int]:
    return sorted(set(range(len(graph.stages))) - {edge.target for edge in graph.edges})


def has_results(graph: Graph, number: int) -> bool:
    """It declares outputs, or it feeds no other stage."""
    return bool(graph.stages[number].outputs) or not outlets(graph, number)


def deals_by_chance(graph: Graph) -> bool:
    """Whether some stage deals out items whose order a merge has left to chance."""
    mixed = set[int]()
    for number in range(len(graph.stages)):
        feeders = [edge.source for edge in graph.edges if edge.target == number]
        if feeders[1:] or mixed.intersection(feeders):
            mixed.add(number)
    return any(graph.stages[number].deals for number in mixed)
