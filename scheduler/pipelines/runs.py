"""Moving a pipeline on, from whatever has become of its batch, its jobs and their attempts.

Nothing tells it of those changes. `advance` finds them, and twice is the same as once.
"""

from datetime import timedelta

from batchyard.wire import Outcome
from scheduler.batches import lifecycle
from scheduler.batches.causes import BYSTANDER
from scheduler.batches.lifecycle import JobMove, move_job
from scheduler.batches.models import BatchState, JobState
from scheduler.dispatch.models import Attempt, AttemptState
from scheduler.pipelines import ports, saves
from scheduler.pipelines.gangs import Gang
from scheduler.pipelines.models import Break, Phase, Station
from scheduler.reasons import because
from scheduler.site.models import SiteSettings

PATIENCE = timedelta(minutes=2)
"""How long slots are first held for stages that have none. It doubles each time that is in vain."""
MOST_DOUBLINGS = 6
REST = timedelta(minutes=1)
LIVE_PART_OF_LIMIT = 0.9
"""A live source is stopped in good order after this much of its time limit."""
BREAKS_KEPT = timedelta(minutes=5)


def advance(gang: Gang) -> None:
    if gang.batch.has_ended:
        return
    for station in gang.stations:
        _follow(gang, station)
    by_state = {station.job.state: station for station in reversed(gang.stations)}
    if cancelled := by_state.get(JobState.CANCELLED):
        _give_up(gang, cancelled, JobMove.CANCEL)
    elif failed := by_state.get(JobState.FAILED):
        _give_up(gang, failed, JobMove.FAIL)
    else:
        if (held := by_state.get(JobState.HELD)) and not gang.batch.paused_itself:
            job = held.job
            lifecycle.pause_itself(
                gang.batch, because("stage_held", job=job.name, cause=job.reason)
            )
        if gang.pipeline.phase == Phase.FLOWING:
            _flow(gang)
        if gang.pipeline.phase == Phase.ENDING:
            _release(gang)
        if not gang.pipeline.is_running:
            _gather(gang)


def _follow(gang: Gang, station: Station) -> None:
    """A run goes on only while each stage has the attempt with which it began."""
    if station.job.state == JobState.SUCCEEDED:
        return
    attempt = gang.attempt_at(station)
    if station.present and (not attempt or attempt.pk != station.attempt_id):
        _note_end(gang, station)
    if not attempt:
        placed_at, tries = gang.pipeline.placed_at, gang.books.attempts_of(station.job)
        if placed_at and any(each.ended_at and each.ended_at > placed_at for each in tries):
            gang.unplace()
        return
    if attempt.pk != station.attempt_id:
        _note_loss(gang, station)
        station.attempt, station.has_saved, station.released = attempt, False, False
    station.present = True
    if attempt.host_id != station.host_id:  # It was out of touch, and is back.
        station.host = attempt.host
        gang.unplace()


def _note_loss(gang: Gang, station: Station) -> None:
    """The attempt with which it has run will give no more items."""
    if station.stage.live and station.has_run:
        gang.record(because("live_items_lost", stage=station.job.name))
    station.has_run = False


def _note_end(gang: Gang, station: Station) -> None:
    [ended] = (a for a in gang.books.attempts_of(station.job) if a.pk == station.attempt_id)
    if ended.reason:
        about = {"stage": station.job.name, "host": ended.host.name, "cause": ended.reason}
        gang.record(because("stage_ended", **about))
    station.present = station.ready = False
    if _has_crashed(ended) and gang.may_save:
        station.has_run = False  # A live source reports a crash only once its items are saved.
    # That explains the edges which its neighbours saw break.
    pipeline = gang.pipeline
    pipeline.breaks = [b for b in pipeline.breaks if ended.host_id not in (b.sender, b.receiver)]
    gang.unplace()


def _has_crashed(attempt: Attempt) -> bool:
    has_bad_items = attempt.reason and attempt.reason["code"] == Outcome.BAD_ITEMS.value
    return attempt.state == AttemptState.FAILED and bool(attempt.exit_code or has_bad_items)


def cut_off(gang: Gang, edge: int) -> None:
    pipeline, way = gang.pipeline, gang.graph.edges[edge]
    sender, receiver = gang.stations[way.source], gang.stations[way.target]
    lately = (gang.now - BREAKS_KEPT).timestamp()
    new = Break(sender.host_id or 0, receiver.host_id or 0, gang.now.timestamp())
    pipeline.breaks = [*(each for each in pipeline.breaks if each.at > lately), new]
    ends = {"source": sender.job.name, "target": receiver.job.name}
    hosts = {"sender": f"{sender.host}", "receiver": f"{receiver.host}"}
    gang.record(because("edge_cut_off", **ends, **hosts))
    gang.unplace()


def _give_up(gang: Gang, culprit: Station, move: JobMove) -> None:
    job, fails = culprit.job, move == JobMove.FAIL
    reason = because(BYSTANDER if fails else "other_stage_cancelled", stage=job.name)
    if fails:
        said = job.error_line and because("error_line", job=job.name, line=job.error_line)
        gang.record(because("pipeline_failed", stage=job.name, cause=said or job.reason))
        for station in gang.unfinished:
            _note_loss(gang, station)
    gang.unplace()
    gang.dismiss(gang.stations, reason)
    for other in (station.job for station in gang.stations):
        if other.state == JobState.HELD:
            move_job(other, JobMove.RETRY)
        if other.state == JobState.WAITING:
            move_job(other, move, reason)


def _flow(gang: Gang) -> None:
    pipeline, is_done = gang.pipeline, all(station.done for station in gang.unfinished)
    if pipeline.saving:
        if not all(station.delivery for station in gang.stations):
            return
        if not saves.is_intact(gang):
            gang.unplace()
            return
        was_last = pipeline.holding
        saves.commit(gang)
        if was_last and is_done:
            pipeline.phase = Phase.ENDING
            return
        if was_last:
            _stop_at_save(gang)
            return
    if not is_done:
        _save_if_due(gang)
    elif gang.is_whole and (pipeline.saved or _could_end_unevenly(gang)):
        saves.begin(gang, hold=True)  # So after any part, the last results are one too.
    else:
        pipeline.phase = Phase.ENDING


def _stop_at_save(gang: Gang) -> None:
    gang.unplace()
    gang.dismiss(gang.stations, because("stage_stopped_at_save", save=gang.pipeline.saved))
    for station in gang.stations:
        station.has_run = False  # A live source has nothing left to lose.


def _could_end_unevenly(gang: Gang) -> bool:
    """Stages report one by one. If some had to run again, they might get other items than now."""
    with_results = [s for s in gang.stations if ports.has_results(gang.graph, s.number)]
    is_live = any(stage.live for stage in gang.graph.stages)
    may_differ = gang.pipeline.closing or is_live or ports.deals_by_chance(gang.graph)
    return may_differ and len(with_results) > 1


def _save_if_due(gang: Gang) -> None:
    """Without saves, only a pause is worth the whole run."""
    if not gang.may_save:
        if gang.batch.state == BatchState.PAUSED:
            gang.unplace()
    elif not gang.may_start or any(_nears_limit(gang, station) for station in gang.stations):
        saves.begin(gang, hold=True)
    elif (gang.now - gang.unsaved_since).total_seconds() >= gang.graph.save_every:
        saves.begin(gang)


def _nears_limit(gang: Gang, station: Station) -> bool:
    if not (station.stage.live and (attempt := gang.attempt_at(station))):
        return False
    limit = station.job.terms.time_limit(SiteSettings.load().rules)
    return (gang.now - attempt.created_at).total_seconds() >= LIVE_PART_OF_LIMIT * limit


def _release(gang: Gang) -> None:
    """A stage keeps its slot until all that it feeds have succeeded, in case they need it again."""
    unfinished = {station.number for station in gang.unfinished}
    needed = {edge.source for edge in gang.graph.edges if edge.target in unfinished}
    for number in unfinished - needed:
        gang.stations[number].released = True


def _gather(gang: Gang) -> None:
    pipeline = gang.pipeline
    idle = {s: a for s in gang.unfinished if (a := gang.attempt_at(s)) and not gang.keeps_items(s)}
    if not gang.may_start:
        gang.unplace()
        gang.dismiss(idle, because("stage_not_wanted"))
        pipeline.since = pipeline.since if pipeline.placed_at else gang.now  # It has yet to begin.
    elif pipeline.phase == Phase.GATHERING and all(station.ready for station in gang.unfinished):
        _start(gang)
    elif idle and _has_waited_too_long(gang, min(idle.values(), key=lambda a: a.created_at)):
        pipeline.disbanded = min(pipeline.disbanded + 1, MOST_DOUBLINGS)
        gang.record(reason := because("gang_disbanded"))
        gang.unplace()
        gang.dismiss(idle, reason)
        pipeline.rests_until = gang.now + REST


def _has_waited_too_long(gang: Gang, first: Attempt) -> bool:
    """Stages that all have their slots may take any time to fetch their files."""
    pipeline = gang.pipeline
    if pipeline.phase == Phase.GATHERING and all(map(gang.attempt_at, gang.unfinished)):
        return False
    return gang.now - max(first.created_at, pipeline.since) > PATIENCE * 2**pipeline.disbanded


def _start(gang: Gang) -> None:
    pipeline = gang.pipeline
    pipeline.phase, pipeline.since = Phase.FLOWING, gang.now
    pipeline.run, pipeline.disbanded = pipeline.run + 1, 0
    for station in gang.unfinished:
        station.has_run, station.done, station.released = True, False, False
    hosts = (f"{s.job.name}: {a.host.name}" for s in gang.unfinished if (a := gang.attempt_at(s)))
    about = {"run": pipeline.run, "hosts": ", ".join(hosts)}
    if pipeline.saved:
        gang.record(because("run_resumed", save=pipeline.saved, **about))
    else:
        gang.record(because("run_started", **about))
