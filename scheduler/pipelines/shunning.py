"""The hosts that a stage goes to only if there is no other way."""

from scheduler.pipelines import runs
from scheduler.pipelines.gangs import Gang
from scheduler.pipelines.models import Station
from scheduler.trust import resting


def by_stage(gang: Gang) -> dict[int, set[int]]:
    movable = (station for station in gang.unfinished if not gang.keeps_items(station))
    return {s.number: _went_wrong_on(gang, s) | kept_waiting_by(gang, s) for s in movable}


def _went_wrong_on(gang: Gang, station: Station) -> set[int]:
    saved_at = gang.pipeline.saved_at
    return {
        attempt.host_id
        for attempt in filter(resting.went_wrong, gang.books.attempts_of(station.job))
        if not gang.batch.has_forgiven(attempt.created_at)
        if not (saved_at and attempt.ended_at and attempt.ended_at < saved_at)
    }


def kept_waiting_by(gang: Gang, station: Station) -> set[int]:
    """A host may have less to give than its jobs suggest, such as a disk that has filled."""
    placed_at, tries = gang.pipeline.placed_at, gang.books.attempts_of(station.job)
    if not (station.host_id and placed_at and gang.now - placed_at > runs.PATIENCE):
        return set()
    has_had_slot = any(not each.ended_at or each.ended_at > placed_at for each in tries)
    return set() if has_had_slot else {station.host_id}
