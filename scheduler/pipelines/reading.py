"""A pipeline as people and scripts see it: where its stages are, how fast, and what limits it."""

from functools import cached_property

from batchyard.stages import Meter
from scheduler.batches.models import Batch, BatchState
from scheduler.pipelines import bottlenecks, meters, ports
from scheduler.pipelines.bottlenecks import Bottleneck
from scheduler.pipelines.figures import EdgeFigures, StageFigures
from scheduler.pipelines.models import Pipeline, Station

PAUSED, ENDED = "paused", "ended"
"""Its states, beside the values of `Phase`."""


class PipelineReport:
    """Figures are recent ones while a stage runs, and the means of its last run afterwards."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.pipeline: Pipeline = batch.pipeline
        self.graph = self.pipeline.graph
        stations = self.pipeline.stations.select_related("job", "host").order_by("number")
        self._stations = list(stations)
        self._meters = [self._meter(station) for station in self._stations]

    def _meter(self, station: Station) -> Meter | None:
        readings = station.readings
        if self.batch.has_ended or station.done:
            meter = readings.latest
        elif self.pipeline.is_running and readings.run == self.pipeline.run:
            meter = readings.recent
        else:
            return None
        return meter if meter.seconds else None

    @property
    def state(self) -> str:
        if self.batch.has_ended:
            return ENDED
        is_paused = self.batch.state == BatchState.PAUSED and not self.pipeline.is_running
        return PAUSED if is_paused else self.pipeline.phase

    @property
    def is_saving(self) -> bool:
        return self.pipeline.saving and not self.batch.has_ended

    @property
    def is_closing(self) -> bool:
        return self.pipeline.closing and not self.batch.has_ended

    @cached_property
    def stages(self) -> list[StageFigures]:
        return list(map(self._stage, self._stations, self._meters))

    def _stage(self, station: Station, meter: Meter | None) -> StageFigures:
        number, host = station.number, station.host.name if station.host else None
        stage = StageFigures(self.graph.stages[number].name, station.job, host)
        if meter:
            stage.items = meters.items(self.graph, number, station.readings.latest)
            stage.rate = meters.rate(self.graph, number, meter)
            stage.cores = meter.cpu_seconds / meter.seconds
            stage.starved = min(meter.starved_seconds / meter.seconds, 1)
            stage.blocked = min(meter.blocked_seconds / meter.seconds, 1)
        return stage

    @cached_property
    def edges(self) -> list[EdgeFigures]:
        return [self._edge(number) for number in range(len(self.graph.edges))]

    def _edge(self, number: int) -> EdgeFigures:
        edge = self.graph.edges[number]
        source, target = self.stages[edge.source], self.stages[edge.target]
        figures = EdgeFigures(source, target, edge.source_pipe, edge.target_pipe)
        if meter := self._meters[edge.source]:
            flows = [flow for flow in meter.given if flow.edge == number]
            figures.rate = sum(flow.items for flow in flows) / meter.seconds
            figures.bytes_per_second = round(sum(flow.size for flow in flows) / meter.seconds)
        return figures

    @cached_property
    def measured_rate(self) -> float | None:
        """In items of the sources. Once they are done, what they gave may still be on its way."""
        sources = ports.sources(self.graph)
        going = [n for n in sources if not (self._stations[n].done or self.batch.has_ended)]
        if self.batch.failed or not all(self._meters[number] for number in going or sources):
            return None
        if going:
            return sum(self.stages[number].rate or 0 for number in going)
        seconds = max(station.readings.latest.seconds for station in self._stations)
        return sum(self.stages[number].items or 0 for number in sources) / seconds

    @property
    def predicted_rate(self) -> float | None:
        return self.pipeline.prediction.rate

    @property
    def is_predicted_from_measurements(self) -> bool:
        return bool(self.pipeline.costs.work)

    @cached_property
    def bottleneck(self) -> Bottleneck | None:
        if not (self.pipeline.is_running or self.batch.has_ended):
            return None  # The prediction is for hosts that it has left, or has yet to reach.
        prediction = self.pipeline.prediction
        return bottlenecks.find(self.stages, self.edges, prediction, self.measured_rate)

    @property
    def saved_items(self) -> int:
        """Of the sources, at the last save."""
        sources = (self._stations[number] for number in ports.sources(self.graph))
        return sum(mark.items for source in sources for mark in source.marks)

    @property
    def parts(self) -> int:
        return self.batch.total - len(self._stations)
