"""A pipeline's rows under its batch's lock, and the few moves that everything else is made of."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import models, transaction

from scheduler.batches import lifecycle
from scheduler.batches.models import JobState
from scheduler.dispatch import outcomes
from scheduler.dispatch import queries as dispatch
from scheduler.dispatch.books import Books
from scheduler.dispatch.models import Attempt, Output, OutputKind
from scheduler.hosts.models import Host
from scheduler.pipelines import queries
from scheduler.pipelines.models import Phase, Pipeline, Station
from scheduler.reasons import Reason
from scheduler.site import background

_OF_JOB = ("state", "reason", "cause", "failures", "losses", "sequence")


def _columns(model: type[models.Model], *but: str) -> list[str]:
    fields = model._meta.concrete_fields
    return [f.attname for f in fields if not f.primary_key and f.name not in but]


class Gang:
    """The stages of one pipeline. Only the rows that have changed are written back."""

    def __init__(self, batch_id: int, now: datetime) -> None:
        self.now = now
        self.books = books = Books(Host(), [batch_id], dispatch.regulation(), now)
        if batch_id not in books.batches:
            raise lifecycle.gone()
        books.load_plans([batch_id])
        self.batch = books.batches[batch_id]
        self.stations = queries.stations_of(batch_id)
        self.pipeline = self.stations[0].pipeline
        self.pipeline.batch = self.batch
        self.graph = self.pipeline.graph
        tried = {a.job_id: a.job for a in books.load([s.job_id for s in self.stations]).values()}
        for station in self.stations:
            station.job = tried.get(station.job_id, station.job)
            station.job.batch = self.batch
        watched: list[tuple[models.Model, Iterable[str]]] = [
            (self.batch, ["total", "cancelled"]),  # The books write the rest.
            (self.pipeline, _columns(Pipeline)),
            *((station, _columns(Station, "stored_readings")) for station in self.stations),
            *((station.job, _OF_JOB) for station in self.stations),
        ]
        self._as_read = [(row, {n: getattr(row, n) for n in names}) for row, names in watched]

    def save(self) -> None:
        self.books.save()
        for row, before in self._as_read:
            if changed := [name for name in before if getattr(row, name) != before[name]]:
                row.save(update_fields=changed)

    @property
    def unfinished(self) -> list[Station]:
        return [station for station in self.stations if station.job.state != JobState.SUCCEEDED]

    @property
    def may_start(self) -> bool:
        return self.batch.may_start(self.books.ledgers[self.batch.submitter_id])

    @property
    def is_whole(self) -> bool:
        """No stage has succeeded. A save after that would cover only some of the results."""
        return len(self.unfinished) == len(self.stations)

    @property
    def may_save(self) -> bool:
        return bool(self.graph.save_every) and self.is_whole

    @property
    def unsaved_since(self) -> datetime:
        """In a run."""
        return max(filter(None, [self.pipeline.since, self.pipeline.saved_at]))

    def attempt_at(self, station: Station) -> Attempt | None:
        return next(iter(self.books.live_attempts(station.job)), None)

    def keeps_items(self, station: Station) -> bool:
        """It is a live source, and its host may have the only copy of some items."""
        return station.stage.live and station.has_run and bool(self.attempt_at(station))

    def results_at(self, station: Station) -> list[Output]:
        """What its attempt has sent since the last save."""
        sent = Output.objects.filter(attempt=station.attempt_id).exclude(kind=OutputKind.STDERR)
        return list(sent.defer("data"))

    def record(self, reason: Reason) -> None:
        lifecycle.record(self.batch, reason)

    def unplace(self) -> None:
        """End the run, if there is one. All that is unsaved is forgotten, and attempts stay."""
        pipeline = self.pipeline
        if pipeline.is_running:
            pipeline.since, pipeline.saving, pipeline.holding = self.now, False, False
            for station in self.stations:
                station.ready, station.delivery = False, None
                if attempt := self.attempt_at(station):
                    for output in self.results_at(station):
                        self.books.drop_output(attempt, output)
            self.books.save_attempts()
        if pipeline.phase != Phase.PLACING:
            pipeline.phase, pipeline.rests_until, self.books.has_news = Phase.PLACING, None, True
            background.schedule("regulate")

    def dismiss(self, stations: Iterable[Station], reason: Reason) -> None:
        """Free their slots, between runs. The time is charged, and costs their jobs no try."""
        for station in stations:
            if attempt := self.attempt_at(station):
                attempt.elapsed_seconds = max((self.now - attempt.created_at).total_seconds(), 0)
                outcomes.move_on(self.books, attempt, reason, split=False)
                station.present = station.ready = False


@contextmanager
def locked(batch_id: int, now: datetime) -> Iterator[Gang]:
    with transaction.atomic():
        gang = Gang(batch_id, now)
        yield gang
        gang.save()
