"""What the model says of an open batch, for the API, the page and the regulator."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from scheduler.batches import lifecycle
from scheduler.batches.models import Batch
from scheduler.hosts.models import Host
from scheduler.policy import round_times
from scheduler.policy.round_times import RECENT, Spent
from scheduler.regulation import facts
from scheduler.rounds import closing, paces
from scheduler.rounds.models import Round
from scheduler.timing import keeping

HOSTS_LISTED = 20


@dataclass(frozen=True)
class Prediction:
    """The last round should end between ``soonest`` and ``latest`` four times in five."""

    rounds: int
    total_seconds: float  # From the batch's submission.
    soonest: datetime
    likely: datetime
    latest: datetime


@dataclass(frozen=True)
class HostShare:
    name: str
    items: int
    share: float
    item_seconds: float

    @property
    def percent(self) -> int:
        return round(100 * self.share)

    @property
    def item_milliseconds(self) -> float:
        return 1000 * self.item_seconds


class Report:
    """``rounds`` is how many to forecast in all, if not as many as the script has said."""

    def __init__(self, batch: Batch, now: datetime, rounds: int | None = None) -> None:
        self._batch, self._now, self._times = batch, now, keeping.read(batch)
        self._sheet = self._times.sheet
        self._rounds = rounds or batch.expected_rounds
        self.expected_rounds = batch.expected_rounds or None
        self.rounds_ended = self._sheet.rounds
        self.spent = self._sheet.totals.spent
        self.hosts_used = len(self._sheet.totals.work)

    @cached_property
    def latest(self) -> list[Round]:
        """The last rounds to be added, oldest first."""
        rounds = self._batch.rounds.order_by("-number")[: 2 * RECENT]
        return self._times.up_to_date(list(rounds))[::-1]

    @property
    def rounds(self) -> int:
        return self.latest[-1].number if self.latest else 0

    @cached_property
    def _recent(self) -> list[Round]:
        """In the first, the hosts fetch files and load them, and none has been measured."""
        ended = [each for each in self.latest if each.ended_at]
        return ([each for each in ended if each.first] or ended)[-RECENT:]

    @cached_property
    def _usual(self) -> Round:
        """The newest of those of the middle size, since the grouping follows the hosts."""
        items = sorted(each.items for each in self._recent)[len(self._recent) // 2]
        return next(each for each in reversed(self._recent) if each.items == items)

    @cached_property
    def next_round(self) -> Spent | None:
        if not (self._recent and self._batch.is_open):
            return None
        usual = self._usual
        planned = paces.round_seconds(self._batch, usual.sizes or [1] * usual.jobs, self._now)
        return round_times.next_round([each.times for each in self._recent], planned)

    @cached_property
    def forecast(self) -> Prediction | None:
        left = self._rounds - self.rounds_ended
        if left <= 0 or self.rounds > self._rounds or not (each := self.next_round):
            return None
        recent, now = [past.times for past in self._recent], self._now.timestamp()
        waited = max(now - self._sheet.until.timestamp(), 0)
        sizes = [one.items / self._usual.items for one in self.latest if not one.ended_at]
        ahead = round_times.forecast(recent, each, left, waited, sizes)
        total = self.spent.seconds + waited + ahead.likely
        return Prediction(self._rounds, total, *facts.moments(ahead, now))

    @cached_property
    def hosts(self) -> list[HostShare]:
        """Those that did most. While the batch runs, a host's time is its current one."""
        everyone = sorted(self._sheet.totals.work, key=lambda work: -work.items)
        busiest, items = everyone[:HOSTS_LISTED], sum(work.items for work in everyone)
        hosts = Host.objects.filter(pk__in=[work.host for work in busiest])
        names = dict(hosts.values_list("pk", "name"))
        current = {} if self._batch.has_ended else paces.of(self._batch)
        return [
            HostShare(
                names[work.host],
                work.items,
                work.items / items,
                current[work.host].per_item if work.host in current else work.seconds / work.items,
            )
            for work in busiest
        ]


def expect(batch: Batch, rounds: int | None) -> None:
    """Note how many rounds the script thinks that there will be in all."""
    with lifecycle.changing(batch):
        closing.require_rounds(batch)
        batch.expected_rounds = rounds or 0


def forecasts(batches: Iterable[Batch], now: datetime) -> dict[int, Prediction]:
    """Without a word from its script, nobody can know when an open batch will end."""
    told = (batch for batch in batches if batch.expected_rounds and batch.is_open)
    going = (batch for batch in told if batch.may_start(batch.submitter.ledger))
    return {batch.pk: end for batch in going if (end := Report(batch, now).forecast)}
