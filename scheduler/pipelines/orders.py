"""What a stage is told, which follows from its pipeline's rows."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from batchyard import stages
from batchyard.stages import Orders, Supply
from scheduler.batches.models import JobState
from scheduler.hosts.models import Host
from scheduler.hosts.peers import Peer
from scheduler.pipelines import queries
from scheduler.pipelines.models import Phase, Station

AT_ONCE_SECONDS, SOON_SECONDS, USUAL_SECONDS = 0.2, 1, 2
EAGER = timedelta(seconds=10)
"""For so long after a run has ended or hosts were chosen, the next run is expected at once."""


def of(station: Station, host: Host, now: datetime) -> Orders:
    pipeline = station.pipeline
    orders = Orders(
        saved=pipeline.saved,
        save=pipeline.last_cut,
        taken=pipeline.saved + bool(station.delivery),
        marks=station.marks,
        hold=pipeline.holding,
        close=pipeline.closing,
        ask_again_seconds=_pause(station, now),
    )
    if pipeline.is_running:
        edges = dict(enumerate(pipeline.graph.edges))
        feeders = {n: edge.source for n, edge in edges.items() if edge.target == station.number}
        fed = {n: edge.target for n, edge in edges.items() if edge.source == station.number}
        rows = queries.neighbours(pipeline.pk, [*feeders.values(), *fed.values()])
        near = {row.number: row for row in rows}
        senders = {edge: near[number].host for edge, number in feeders.items()}
        orders.run, orders.released = pipeline.run, station.released
        orders.supplies = list(_supplies(station, senders, host, now))
        orders.dropped = [n for n in fed if near[fed[n]].job.state == JobState.SUCCEEDED]
    return orders


def _supplies(
    station: Station, senders: dict[int, Host | None], host: Host, now: datetime
) -> Iterator[Supply]:
    """An edge whose hosts may no longer meet is left out."""
    receiver = Peer.of(host)
    for edge, sender in senders.items():
        if sender == host:
            yield Supply(edge)
        elif sender and receiver and (peer := Peer.of(sender)) and peer.circle == receiver.circle:
            subject = stages.subject(station.pipeline_id, station.pipeline.run, edge)
            if source := peer.opened_to(receiver, subject, now):
                yield Supply(edge, source)


def _pause(station: Station, now: datetime) -> float:
    pipeline = station.pipeline
    if pipeline.is_running and not station.done:
        return SOON_SECONDS if pipeline.saving else USUAL_SECONDS
    changed_at = max(filter(None, [pipeline.since, pipeline.placed_at]))
    is_near = pipeline.phase == Phase.ENDING or now - changed_at < EAGER
    return AT_ONCE_SECONDS if is_near else SOON_SECONDS
