"""Taking in what a host says of a stage. Most statuses only bring a meter, and take no lock."""

from datetime import datetime

import msgspec

from batchyard.stages import MAX_EDGES, Meter, Orders, Status
from scheduler.batches.models import JobState
from scheduler.database.writing import save_all
from scheduler.dispatch import outcomes, transfers
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.errors import Conflict, Refusal
from scheduler.hosts.models import Host
from scheduler.phrases import gettext as _
from scheduler.pipelines import gangs, orders, queries, runs, saves
from scheduler.pipelines.gangs import Gang
from scheduler.pipelines.models import Phase, Station


def take(host: Host, key: str, status: Status, now: datetime) -> Orders:
    """Repeating a status is harmless, and so is one that comes late."""
    attempt = transfers.attempt_of(host, key)
    if not (station := next(iter(queries.station_of(attempt.job_id)), None)):
        raise Refusal("invalid", _("The attempt is not a stage of a pipeline."))
    station.pipeline.batch = attempt.job.batch
    if status.meter and _is_current(station, attempt, status) and not station.done:
        _note_meter(station, status.meter)
    is_let_go = False
    if _is_news(station, attempt, status):
        with gangs.locked(station.pipeline_id, now) as gang:
            station = gang.stations[station.number]
            [attempt] = (a for a in gang.books.attempts_of(station.job) if a.pk == attempt.pk)
            runs.advance(gang)
            if attempt.state == AttemptState.RUNNING:
                _apply(gang, station, attempt, status)
                runs.advance(gang)
            is_let_go = status.crashed and not gang.may_save
    if attempt.state != AttemptState.RUNNING and not outcomes.can_revive(attempt):
        raise Conflict("not_running", _("The attempt is no longer running."))
    told = orders.of(station, host, now)
    told.released |= is_let_go  # Only to report its failure, so its station is not marked.
    return told


def _is_current(station: Station, attempt: Attempt, status: Status) -> bool:
    pipeline = station.pipeline
    return pipeline.is_running and (status.run, attempt.pk) == (pipeline.run, station.attempt_id)


def _note_meter(station: Station, meter: Meter) -> None:
    meter = msgspec.structs.replace(
        meter, taken=meter.taken[:MAX_EDGES], given=meter.given[:MAX_EDGES]
    )
    station.readings = station.readings.after(station.pipeline.run, meter)
    save_all([station], ["stored_readings"])


def _is_news(station: Station, attempt: Attempt, status: Status) -> bool:
    pipeline = station.pipeline
    if attempt.state != AttemptState.RUNNING or attempt.pk != station.attempt_id:
        return True
    if not pipeline.is_running:
        return not station.ready
    if pipeline.phase == Phase.ENDING:
        return not station.released and _feeds_none(station)
    return status.run == pipeline.run and (
        bool(status.cut_off)
        or _delivers(station, status)
        or (status.done and not station.done)
        or (_wants_save(status) and not pipeline.saving)
    )


def _feeds_none(station: Station) -> bool:
    """Until then it cannot be released, and a long pipeline's stages ask often while they wait."""
    fed = [edge.target for edge in station.pipeline.graph.edges if edge.source == station.number]
    rows = queries.neighbours(station.pipeline_id, fed) if fed else []
    return all(row.job.state == JobState.SUCCEEDED for row in rows)


def _wants_save(status: Status) -> bool:
    """A live source that has crashed keeps its attempt until its items are safe."""
    return status.wants_save or status.crashed


def _delivers(station: Station, status: Status) -> bool:
    pipeline = station.pipeline
    is_awaited = pipeline.saving and not station.delivery
    return is_awaited and status.passed is not None and status.passed.save == pipeline.last_cut


def _apply(gang: Gang, station: Station, attempt: Attempt, status: Status) -> None:
    if not gang.pipeline.is_running:
        station.ready = True
    elif gang.pipeline.phase == Phase.FLOWING and _is_current(station, attempt, status):
        ends = ((n, (edge.source, edge.target)) for n, edge in enumerate(gang.graph.edges))
        if broken := {n for n, pair in ends if station.number in pair}.intersection(status.cut_off):
            runs.cut_off(gang, min(broken))
            return
        if status.passed and _delivers(station, status):
            saves.deliver(gang, station, attempt, status.passed, crashed=status.crashed)
        station.done |= status.done
        if _wants_save(status) and gang.may_save and gang.may_start and not gang.pipeline.saving:
            saves.begin(gang)
