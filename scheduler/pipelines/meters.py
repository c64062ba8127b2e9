"""What the stages' meters say: recent rates for people, and the cost of an item for placement."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from batchyard.stages import Flow, Meter
from scheduler.pipelines import ports
from scheduler.pipelines.graph import Graph

WINDOW_SECONDS = 10
"""Recent figures cover between one and two of these."""
LEAST_SECONDS = 1e-6
"""A meter of less time gives no rates."""


class Readings(Struct, frozen=True):
    """A stage's meter at three moments of one run."""

    run: int = 0
    oldest: Meter = field(default_factory=Meter)
    older: Meter = field(default_factory=Meter)
    latest: Meter = field(default_factory=Meter)

    def after(self, run: int, meter: Meter) -> "Readings":
        if 0 < meter.seconds < LEAST_SECONDS:
            return self
        if run != self.run:
            return Readings(run, latest=meter)
        if meter.seconds <= self.latest.seconds:
            return self
        if meter.seconds - self.older.seconds >= WINDOW_SECONDS:
            return Readings(run, self.older, meter, meter)
        return Readings(run, self.oldest, self.older, meter)

    @property
    def recent(self) -> Meter:
        """Of the last seconds alone."""
        now, then = self.latest, self.oldest
        return Meter(
            seconds=now.seconds - then.seconds,
            cpu_seconds=max(now.cpu_seconds - then.cpu_seconds, 0),
            starved_seconds=max(now.starved_seconds - then.starved_seconds, 0),
            blocked_seconds=max(now.blocked_seconds - then.blocked_seconds, 0),
            taken=_since(now.taken, then.taken),
            given=_since(now.given, then.given),
        )


def _since(now: Iterable[Flow], then: Iterable[Flow]) -> list[Flow]:
    before = {flow.edge: flow for flow in then}
    pairs = ((flow, before.get(flow.edge) or Flow(flow.edge, 0, 0)) for flow in now)
    return [
        Flow(
            a.edge,
            max(a.items - b.items, 0),
            max(a.size - b.size, 0),
            max(a.seconds - b.seconds, 0),
        )
        for a, b in pairs
    ]


def items(graph: Graph, number: int, meter: Meter) -> int:
    """Those that a stage has read. Of a source, those that it has written."""
    if ports.inlets(graph, number):
        return sum(flow.items for flow in meter.taken)
    given = {flow.edge: flow.items for flow in meter.given}
    by_port = (
        (port, [given.get(e, 0) for e in port.edges]) for port in ports.outlets(graph, number)
    )
    return sum(sum(counts) if port.deals else max(counts) for port, counts in by_port)


def rate(graph: Graph, number: int, meter: Meter) -> float:
    return items(graph, number, meter) / meter.seconds if meter.seconds else 0


class Costs(Struct, frozen=True):
    """For one item of the sources: each stage's seconds at speed 1, and each edge's bytes."""

    work: list[float] = []
    sizes: list[float] = []


def costs(graph: Graph, meters: Sequence[Meter], speeds: Sequence[float]) -> Costs | None:
    """None until items have reached each stage that is sent any. ``speeds`` are of their hosts.

    Each stage is measured against its own items, since those before it are ahead by their buffers.
    """
    counts = [items(graph, number, meter) for number, meter in enumerate(meters)]
    sources = ports.sources(graph)
    if not (total := sum(counts[number] for number in sources)):
        return None
    shares = [count / total if n in sources else 0 for n, count in enumerate(counts)]
    work, sizes = [], [0.0] * len(graph.edges)
    for number, meter in enumerate(meters):
        if shares[number] and not counts[number]:
            return None
        for_each = shares[number] / max(counts[number], 1)
        work.append(meter.cpu_seconds * speeds[number] * for_each)
        given = {flow.edge: flow for flow in meter.given}
        for position, edge in enumerate(graph.edges):
            if edge.source == number and (flow := given.get(position)):
                shares[edge.target] += flow.items * for_each
                sizes[position] = flow.size * for_each
    return Costs(work, sizes) if math.isfinite(sum(work) + sum(sizes)) else None
