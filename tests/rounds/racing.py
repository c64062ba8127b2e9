"""Hosts on a clock of their own, which ask real dispatch for work as agents do."""

import json
import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone

from scheduler.files.intake import Intake
from scheduler.rounds import adding
from scheduler.rounds.models import Round
from tests.factories import FakeHost, make_batch


@dataclass
class Runner:
    """An item takes it its value times ``seconds``. ``setup`` is spent before its first job."""

    seconds: float
    slots: int = 1
    per_job: float = 0
    setup: float = 0
    ahead: int = 0
    hears_after: float = 0
    dies_at: float = math.inf
    asks_at: float = 0
    requests: int = 0
    items: Counter = field(default_factory=Counter)  # By batch, in this round.
    jobs: dict = field(default_factory=dict)  # Each attempt's assignment, run time and end.

    def start(self, assignment, items, now):
        ends = sorted(end for *_, end in self.jobs.values())
        start = ends[-self.slots] if len(ends) >= self.slots else now
        ran = self.per_job + self.seconds * sum(items)
        self.jobs[assignment.attempt] = assignment, ran, start + self.setup + ran
        self.items[assignment.batch] += len(items)
        self.setup = 0

    @property
    def next_at(self):
        moment = min([self.asks_at, *(end for *_, end in self.jobs.values())])
        return moment if moment < self.dies_at else math.inf


class Race:
    def __init__(self, submitter, runners, **keys):
        self.submitter, self.batch = submitter, make_batch(submitter, open=True, **keys)
        self.runners, self.hosts = [], []
        self.now, self._start = 1, timezone.now().replace(microsecond=0)
        for runner in runners:
            self.join(runner)

    @property
    def moment(self):
        return self._start + timedelta(seconds=self.now)

    def join(self, runner):
        self.runners.append(runner)
        self.hosts.append(FakeHost(f"host-{len(self.hosts)}", cpus=runner.slots))
        return runner

    def add(self, items, **keys):
        """A round of a map over the items, or of so many ones. Every host is told of it."""
        items = [1] * items if isinstance(items, int) else items
        self.now += 0.01  # The script's own time.
        with Intake(self.submitter) as intake:
            made = adding.add(self.batch, intake, {"items": items} | keys)
        Round.objects.filter(pk=made.pk).update(created_at=self.moment)
        for runner in self.runners:
            runner.asks_at = self.now + runner.hears_after
            runner.items.clear()
        return made

    def run(self, until=math.inf):
        """To the end of all rounds. Of hosts that are due together, the slowest asks first."""
        self.batch.refresh_from_db()
        while self.batch.succeeded < self.batch.total:
            due = min(self.runners, key=lambda each: (round(each.next_at, 6), -each.seconds))
            if due.next_at >= until:
                self.now = until
                return
            self.now = max(self.now, due.next_at)
            if self.ask(due).accepted:
                self.batch.refresh_from_db(fields=["succeeded"])

    def round(self, items, **keys):
        """The seconds that it takes."""
        self.add(items, **keys)
        began = self.now
        self.run()
        return round(self.now - began, 3)

    def measure(self):
        """Two rounds with a job for every slot, which settle each host's time."""
        for _ in range(2):
            self.add(slots := sum(each.slots for each in self.runners), groups=slots)
            self.run()
            self.rest()

    def rest(self, seconds=0):
        """Between rounds: what still runs is reported, and then so much more time passes."""
        while busy := [each for each in self.runners if each.jobs]:
            due = min(busy, key=lambda each: each.next_at)
            self.now = max(self.now, due.next_at)
            self.ask(due)
        self.now += seconds

    def ask(self, runner):
        host = self.hosts[next(n for n, each in enumerate(self.runners) if each is runner)]
        ended = [key for key, (*_, end) in runner.jobs.items() if end <= self.now + 1e-6]
        reports = [
            host.report(assignment, elapsed_seconds=ran)
            for assignment, ran, _ in map(runner.jobs.pop, ended)
        ]
        queued = max(len(runner.jobs) - runner.slots, 0)
        reply = host.sync(
            reports,
            now=self.moment,
            free_cpus=max(runner.slots - len(runner.jobs), 0),
            free_memory_bytes=10**10,
            ahead=max(runner.ahead - queued, 0),
        )
        for key in reply.stop:
            del runner.jobs[key]
        for assignment in reply.work:
            files = {file.name: reply.contents[file.sha256] for file in assignment.files}
            runner.start(assignment, json.loads(files.get("items.json", "[1]")), self.now)
        runner.asks_at = self.now + (0 if reply.stop else reply.ask_again_seconds)
        runner.requests += 1
        return reply

    @property
    def dealt(self):
        """The items that each host was given in the last round."""
        return [runner.items[self.batch.pk] for runner in self.runners]
