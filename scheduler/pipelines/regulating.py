"""The regulator's part: placing pipelines, and placing them again.

The search takes no lock. Its answer is used only if the pipeline is still as it was read.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import cached_property
from itertools import product

from django.db.models import Exists, OuterRef, Q, QuerySet

from scheduler.batches.models import BatchState
from scheduler.errors import NotFound
from scheduler.gauges import soundings
from scheduler.pipelines import doubts, gangs, meters, offers, problems, runs, shunning
from scheduler.pipelines.gangs import Gang
from scheduler.pipelines.meters import Costs
from scheduler.pipelines.models import Phase, Pipeline, Prediction, Station
from scheduler.pipelines.offers import Market
from scheduler.pipelines.problems import Brief
from scheduler.policy.bandwidths import Pair
from scheduler.policy.placement import model, moving, placing
from scheduler.policy.placement.facts import Obstacle, Placement, Problem, Unmet
from scheduler.reasons import Reason, because

logger = logging.getLogger(__name__)

REVIEW_SECONDS = 3
HOSTS_A_SECOND = 250
"""Planning reads every host, so a look that changes nothing earns a second's rest for so many."""
TOO_HARD_SECONDS = 60
"""The rest after a search that gave up."""
MAX_BREAKS = 3
"""After so many with no save between, two hosts are kept from passing items, for a while."""


def run(now: datetime) -> None:
    """Where pipelines compete for slots, those of the submitter who has had least come first."""
    in_order = _astir().order_by("batch__submitter__ledger__clock", "-batch__priority", "pk")
    market = Market(now)
    for pk in list(in_order.values_list("pk", flat=True)):
        try:
            with gangs.locked(pk, now) as gang:
                runs.advance(gang)
            if gang.may_start and not gang.batch.has_ended:
                _Planner(gang, market).plan()
        except NotFound:
            pass  # Deleted meanwhile.
        except Exception:
            # One pipeline must not cost everyone else the pass. The next tries it again.
            logger.exception("Regulating pipeline %s failed", pk)


def _astir() -> QuerySet[Pipeline]:
    """One that is paused may stay so for weeks, and is not locked once it has come to rest."""
    at_rest = Q(batch__state=BatchState.PAUSED, phase=Phase.PLACING, placed_at__isnull=False)
    at_rest &= Q(batch__running=0, batch__failed=0, batch__cancelled=0)
    at_rest &= ~Q(Exists(Station.objects.filter(pipeline=OuterRef("pk"), present=True)))
    under_way = Q(batch__state__in=[BatchState.ACTIVE, BatchState.PAUSED], batch__purge_at=None)
    return Pipeline.objects.filter(under_way).exclude(at_rest)


def _state(gang: Gang) -> object:
    pipeline, attempts = gang.pipeline, map(gang.attempt_at, gang.stations)
    held = [attempt and attempt.pk for attempt in attempts]
    return pipeline.phase, pipeline.run, gang.may_start, len(gang.unfinished), held


class _Planner:
    def __init__(self, gang: Gang, market: Market) -> None:
        self._gang, self._pipeline, self._market = gang, gang.pipeline, market
        self._now = gang.now

    def plan(self) -> None:
        pipeline = self._pipeline
        if pipeline.rests_until and pipeline.rests_until > self._now:
            return
        if pipeline.phase == Phase.PLACING:
            self._place()
        elif pipeline.phase == Phase.GATHERING:
            self._reconsider()
            self._rest()
        elif pipeline.phase == Phase.FLOWING and self._is_review_due():
            self._review()
            self._rest()

    def _rest(self, at_least: int = 0) -> None:
        """Until a multiple of the seconds, so that pipelines wake in one pass, and in order."""
        if seconds := max(len(self._market.hosts) // HOSTS_A_SECOND, at_least):
            until = datetime.fromtimestamp((self._now.timestamp() // seconds + 1) * seconds, UTC)
            self._if_unchanged(lambda gang: setattr(gang.pipeline, "rests_until", until))

    @cached_property
    def _measured(self) -> Costs | None:
        """In the present run."""
        gang, pipeline = self._gang, self._pipeline
        if not pipeline.is_running or any(s.readings.run != pipeline.run for s in gang.stations):
            return None
        speeds = [a.host.record.speed if a else 1 for a in map(gang.attempt_at, gang.stations)]
        return meters.costs(gang.graph, [s.readings.latest for s in gang.stations], speeds)

    @property
    def _known(self) -> Costs | None:
        return self._measured or (self._pipeline.costs if self._pipeline.costs.work else None)

    @cached_property
    def _brief(self) -> Brief:
        gang, lately = self._gang, (self._now - runs.BREAKS_KEPT).timestamp()
        breaks = Counter((b.sender, b.receiver) for b in self._pipeline.breaks if b.at > lately)
        return Brief(
            gang.batch,
            gang.graph,
            cohorts={s.number: s.job.cohort for s in gang.unfinished if s.job.cohort},
            costs=self._known or problems.guessed(gang.graph),
            market=self._market,
            hosts=self._market.willing,
            present={s.number: a.host_id for s in gang.unfinished if (a := gang.attempt_at(s))},
            fixed={station.number for station in gang.unfinished if gang.keeps_items(station)},
            broken={pair for pair, count in breaks.items() if count >= MAX_BREAKS},
        )

    @cached_property
    def _taken(self) -> offers.Taken:
        return offers.taken_by_others(self._pipeline.pk)

    @cached_property
    def _placed(self) -> Placement:
        return tuple(station.host_id or 0 for station in self._gang.unfinished)

    @property
    def _is_still_allowed(self) -> bool:
        allowed = self._brief.allowed.values()
        return all(pk in hosts for pk, hosts in zip(self._placed, allowed, strict=True))

    @cached_property
    def _shunned(self) -> dict[int, set[int]]:
        return shunning.by_stage(self._gang)

    def _search(self, problem: Problem) -> Placement | Unmet:
        return placing.place(problem, seed=self._pipeline.pk)

    def _sound(self, problem: Problem, doubted: Collection[Pair] = ()) -> bool:
        """Have the likeliest hosts measure their links. Says whether first figures are coming."""
        present = set(self._brief.present.values())
        likeliest = sorted(problem.hosts, key=lambda h: (h.id not in present, -model.power(h)))
        return soundings.ask([self._market.hosts[h.id] for h in likeliest], self._now, doubted)

    def _any_way(self) -> tuple[Problem, Placement | Unmet]:
        """In room that is free now if it can be, and else in room that jobs will leave."""
        choices = [self._shunned, {}] if any(self._shunned.values()) else [{}]
        for shunned, taken in product(choices, self._taken):
            problem = self._brief.problem(taken, shunned)
            if not isinstance(found := self._search(problem), Unmet):
                break
        return problem, found

    def _awaits_soundings(self) -> bool:
        """Only a first placement does, and only if there is a choice."""
        brief, pipeline = self._brief, self._pipeline
        is_new = not pipeline.placed_at and self._now - pipeline.since < 2 * soundings.PATIENCE
        has_choice = any(len(hosts) > 1 for hosts in brief.allowed.values())
        return self._sound(brief.problem(self._taken.by_all)) and is_new and has_choice

    def _place(self) -> None:
        if self._awaits_soundings():
            return
        problem, found = self._any_way()
        if not isinstance(found, Unmet):
            self._if_unchanged(lambda gang: self._put(gang, problem, found))
            return
        obstacle = self._brief.reason(found)
        if self._taken.by_stages and not placing.why_not(self._brief.problem({})):
            obstacle = because("pipelines_ahead")
        if obstacle != self._pipeline.obstacle or self._pipeline.phase != Phase.PLACING:
            self._if_unchanged(lambda gang: _hinder(gang, obstacle))
        self._rest(TOO_HARD_SECONDS if found.obstacle == Obstacle.TOO_HARD else 0)

    def _reconsider(self) -> None:
        """A host may have gone since it was chosen, or slots may have come free elsewhere."""
        if not self._is_still_allowed:
            self._place()
            return
        gang, brief = self._gang, self._brief
        wanted = offers.summed(
            zip(self._placed, map(offers.size_of, brief.cohorts.values()), strict=True)
        )
        problem = brief.problem(self._taken.by_all, self._shunned)
        rooms = {offer.id: offer.room for offer in problem.hosts}
        has_room = all(rooms[pk].covers(size) for pk, size in wanted.items())
        if has_room and not any(shunning.kept_waiting_by(gang, s) for s in gang.unfinished):
            return
        if not isinstance(found := self._search(problem), Unmet):
            self._if_unchanged(lambda gang: self._put(gang, problem, found))

    def _is_review_due(self) -> bool:
        age = self._now.timestamp() - self._pipeline.prediction.at
        return self._gang.is_whole and age >= REVIEW_SECONDS

    def _review(self) -> None:
        """Bring the prediction up to the measurements, and move if that is clearly better."""
        if not self._market.heard.issuperset(self._placed):
            return  # Its edges or its lease will tell whether it is gone.
        problem = self._brief.problem(self._taken.by_all, self._shunned)
        recent = [station.readings.recent for station in self._gang.stations]
        expected = (self._measured and self._pipeline.prediction.rate) or 0
        self._sound(problem, doubts.slow_links(self._gang.graph, self._placed, recent, expected))
        if not self._is_still_allowed:
            self._leave()
            return
        estimate = model.estimate(problem, self._placed)
        if better := self._better(problem, estimate):
            found, gain = better
            reason = because("pipeline_moved", gain=round(min(gain, 1000), 1))
            self._if_unchanged(lambda gang: self._move(gang, problem, found, reason))
        else:
            self._if_unchanged(lambda gang: self._predict(gang, estimate))

    def _better(self, problem: Problem, present: model.Estimate) -> tuple[Placement, float] | None:
        gang, pipeline = self._gang, self._pipeline
        running_for = (self._now - pipeline.since).total_seconds()
        if not (self._measured and moving.has_settled(running_for, pipeline.moves)):
            return None
        if pipeline.saving or pipeline.closing or isinstance(found := self._search(problem), Unmet):
            return None
        if soundings.are_under_way({*self._placed, *found}, self._now):
            return None
        gain = present.seconds / (model.estimate(problem, found).seconds or math.inf)
        unsaved = (self._now - gang.unsaved_since).total_seconds()
        age = (self._now - (gang.batch.started_at or self._now)).total_seconds()
        return (found, gain) if moving.is_worth_moving(gain, unsaved, age) else None

    def _leave(self) -> None:
        """A host that takes no more work would never be rid of a stage that has no end."""
        if not self._gang.may_save or self._pipeline.saving:
            return
        problem, found = self._any_way()
        if not isinstance(found, Unmet):
            pairs = zip(self._placed, self._brief.allowed.values(), strict=True)
            names = {self._market.hosts[pk].name for pk, allowed in pairs if pk not in allowed}
            reason = because("pipeline_left_hosts", hosts=", ".join(sorted(names)))
            self._if_unchanged(lambda gang: self._move(gang, problem, found, reason))

    def _if_unchanged(self, change: Callable[[Gang], None]) -> None:
        with gangs.locked(self._pipeline.pk, self._now) as gang:
            runs.advance(gang)
            if _state(gang) == _state(self._gang):
                change(gang)
                runs.advance(gang)

    def _predict(self, gang: Gang, estimate: model.Estimate, *, is_first: bool = False) -> None:
        pipeline, is_finite = gang.pipeline, 0 < estimate.throughput < math.inf
        if self._measured:
            pipeline.costs = self._measured
        is_informed = self._known or problems.has_guesses(gang.graph)
        rate = estimate.throughput if is_finite and is_informed else None
        pipeline.prediction = Prediction(
            rate=rate,
            bottleneck=estimate.bottleneck if rate else None,
            first_rate=rate if is_first else pipeline.prediction.first_rate,
            at=self._now.timestamp(),
        )

    def _move(self, gang: Gang, problem: Problem, found: Placement, reason: Reason) -> None:
        gang.record(reason)
        gang.pipeline.moves += 1
        gang.unplace()
        self._put(gang, problem, found)

    def _put(self, gang: Gang, problem: Problem, found: Placement) -> None:
        for station, pk in zip(gang.unfinished, found, strict=True):
            if station.host_id != pk:
                gang.dismiss([station], because("stage_moved", host=self._market.hosts[pk].name))
            station.host_id = pk
        pipeline = gang.pipeline
        pipeline.phase, pipeline.placed_at, pipeline.obstacle = Phase.GATHERING, self._now, None
        gang.books.has_news = True
        if gang.is_whole:
            self._predict(gang, model.estimate(problem, found), is_first=True)


def _hinder(gang: Gang, obstacle: Reason) -> None:
    gang.unplace()
    gang.pipeline.obstacle = obstacle
