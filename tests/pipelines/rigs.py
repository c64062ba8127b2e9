"""Hosts that run no program, but treat items, cuts and orders as an agent does.

A source gives the lines ``NAME-0``, ``NAME-1`` and so on. Any other stage passes on what it reads,
and a last stage prints it. Time stands still until a test moves it.
"""

from collections import defaultdict, deque
from datetime import timedelta

from django.utils import timezone

from batchyard import grants, wire
from batchyard.stages import Flow, Mark, Meter, Orders, Passed, Status
from scheduler.dispatch import silence
from scheduler.dispatch.models import Output
from scheduler.errors import Conflict
from scheduler.gauges.models import Bandwidth
from scheduler.hosts.models import Host
from scheduler.pipelines import regulating, statuses
from scheduler.pipelines.models import Pipeline
from scheduler.reasons import in_words
from tests import factories

CUT, END = object(), object()
CHAIN = [("read", "work"), ("work", "record")]


def make_pipeline(submitter, edges=CHAIN, *, save_every="10m", keys=None, **own):
    """``own`` has further keys for the stages of those names."""
    names = dict.fromkeys(name for edge in edges for name in edge)
    stages = {name: {"command": "cat"} | own.get(name, {}) for name in names}
    graph = {"stages": stages, "edges": list(map(list, edges)), "save_every": save_every}
    return factories.make_batch(submitter, command=None, **graph | (keys or {}))


def state(batch):
    return Pipeline.objects.get(batch=batch)


def hosts_of(batch):
    return dict(state(batch).stations.values_list("job__name", "host__name"))


def history(batch):
    return [in_words(event.reason) for event in batch.events.order_by("pk")]


def printed(batch, stage="record"):
    """The lines among the results of a stage, in the order in which they were accepted."""
    logs = Output.objects.filter(attempt__job__batch=batch, attempt__state="accepted")
    logs = logs.filter(kind="stdout", attempt__job__params__stage=stage)
    content = b"".join(b"".join(log.chunks()) for log in logs.order_by("attempt__job__sequence"))
    return content.decode().split()


def lines(count, source="read"):
    return [f"{source}-{number}" for number in range(count)]


class Rig:
    """A pool. Each source has so many ``items``, and gives ``pace`` of them in a step."""

    def __init__(self, items=10, pace=1):
        self.items, self.pace, self.now = items, pace, timezone.now()
        self.hosts = {}
        self.edges = defaultdict(deque)  # By batch, run and number.
        self.work = defaultdict(float)  # A stage's CPU seconds for an item.

    def add(self, *names, **machine):
        for name in names:
            self.hosts[name] = StageHost(self, name, **machine)
        ids = [host.row.pk for host in self.hosts.values()]
        measured = {"rate": 1e8, "asked_at": self.now, "is_awaited": False}
        pairs = [
            Bandwidth(sender_id=a, receiver_id=b, **measured) for a in ids for b in ids if a != b
        ]
        Bandwidth.objects.bulk_create(pairs, ignore_conflicts=True)
        return self

    @property
    def workers(self):
        return {w.name: w for host in self.hosts.values() for w in host.workers.values()}

    def wait(self, seconds, *, heard=True):
        self.now += timedelta(seconds=seconds)
        if heard:
            up = [name for name, host in self.hosts.items() if host.is_up]
            Host.objects.filter(name__in=up).update(last_seen=self.now)

    def regulate(self):
        self.now += timedelta(milliseconds=1)
        regulating.run(self.now)

    def step(self, count=1):
        """A tenth of a second, in which everybody has a turn."""
        for _ in range(count):
            self.now += timedelta(seconds=0.1)
            self.regulate()
            for host in self.hosts.values():
                host.turn()

    def until(self, condition, most=100):
        for _ in range(most):
            if condition():
                return
            self.step()
        raise AssertionError("It never came to that.")

    def start(self, batch):
        """Until every stage is in a new run."""
        run = state(batch).run + 1

        def is_running():
            runs = [w.run for h in self.hosts.values() for w in h.workers_of(batch)]
            return state(batch).run >= run and set(runs) == {state(batch).run}

        self.until(is_running)

    def save(self, batch):
        saved = state(batch).saved
        self.wait(state(batch).graph.save_every)
        self.until(lambda: state(batch).saved > saved)

    def finish(self, batch, most=100):
        self.pace = 100
        self.until(lambda: batch.refresh_from_db() or batch.has_ended, most)

    def lose(self, name):
        """The host dies, and its lease runs out."""
        self.hosts[name].die()
        self.wait(61)
        silence.give_up_on_silent_hosts(self.now)


class StageHost(factories.FakeHost):
    def __init__(self, rig, name, *, peer=True, load=None, **machine):
        super().__init__(name, **{"keeps": [wire.STAGE], "cpus": 1, "runners": ["plain"]} | machine)
        self.rig, self.load, self.is_up, self.workers, self.reports = rig, load, True, {}, []
        self.keyholder = grants.Keyholder(lambda: 0)
        self.peer = self.keyholder.peer(f"10.0.0.{len(rig.hosts) + 1}", 7000) if peer else None
        self.trouble = ""
        self.call()

    def workers_of(self, batch):
        return [worker for worker in self.workers.values() if worker.assignment.batch == batch.pk]

    def call(self, **room):
        self.rig.wait(0.001, heard=False)
        self.row.refresh_from_db()
        reports, self.reports = self.reports, []
        for report in reports:
            self.held.pop(report.attempt, None)
        free = self.machine.cpus - sum(each.cpus for each in self.held.values())
        room = {"free_cpus": free, "free_memory_bytes": self.machine.memory_bytes} | room
        about = {"peer": self.peer, "load": self.load, "trouble": self.trouble}
        reply = self.sync(reports, now=self.rig.now, **about | ({} if self.trouble else room))
        self.workers = {
            key: self.workers.get(key) or Worker(self, assignment)
            for key, assignment in self.held.items()
            if assignment.part
        }
        return reply

    def turn(self):
        """A sync would tell a host nothing while its slots are all with stages that go on."""
        if self.is_up:
            going = sum(w.assignment.cpus for w in self.workers.values() if w.is_wanted)
            if self.reports or self.trouble or going < self.machine.cpus:
                self.call()
            for worker in list(self.workers.values()):
                worker.flow()
                worker.tell()

    def die(self):
        self.is_up, self.workers, self.held, self.reports = False, {}, {}, []


class Worker:
    def __init__(self, host, assignment):
        self.host, self.rig, self.assignment = host, host.rig, assignment
        self.name, self.part = assignment.job, assignment.part
        self.inlets = [edge for port in self.part.inlets for edge in port.edges]
        self.sent, self.has_reported, self.is_wanted = [], False, True
        self.has_crashed = False
        self.begin(Orders())

    def begin(self, orders):
        self.orders, self.run, self.cut, self.began = orders, orders.run, orders.saved, self.rig.now
        self.first = self.count = orders.marks[0].items if orders.marks else 0
        self.lines, self.ended, self.at_cut = [], set(), set()
        self.passed, self.done, self.cut_off = None, False, []

    def _edge(self, number):
        return self.rig.edges[self.assignment.batch, self.run, number]

    def _give(self, item):
        is_item = isinstance(item, str)
        for port in self.part.outlets:
            turn = port.edges[self.count % len(port.edges)]
            for edge in [turn] if port.deals and is_item else port.edges:
                self._edge(edge).append(item)
        self.count += is_item
        self.lines += [item] * (is_item and not self.part.outlets)

    def _files(self):
        text, self.lines = "".join(f"{line}\n" for line in self.lines).encode(), []
        return [factories.output_file("", text, "stdout")] if text else []

    def _pass(self):
        self.cut += 1
        self._give(CUT)
        self.passed = Passed(self.cut, self._files(), [Mark(self.count)] * len(self.part.outlets))

    def flow(self):
        if not self.run or self.passed:
            return
        if self.done or not self.inlets:
            if self.orders.save > self.cut:
                self._pass()
            elif not (self.done or self.orders.hold or self.has_crashed):
                self._produce()
            return
        for edge in set(self.inlets) - self.ended - self.at_cut:
            while self._edge(edge) and edge not in self.ended | self.at_cut:
                if isinstance(item := self._edge(edge).popleft(), str):
                    self._give(item)
                else:
                    (self.ended if item is END else self.at_cut).add(edge)
        if self.ended == set(self.inlets):
            self._end()
        elif self.ended | self.at_cut == set(self.inlets):
            self.at_cut = set()
            self._pass()

    def _produce(self):
        items = self.rig.items[self.name] if isinstance(self.rig.items, dict) else self.rig.items
        for _ in range(self.rig.pace):
            if self.count >= items or self.orders.close:
                self._end()
                return
            self._give(f"{self.name}-{self.count}")

    def _end(self):
        self._give(END)
        self.done = True

    def _meter(self):
        count, outlets = self.count - self.first, self.part.outlets
        return Meter(
            seconds=(self.rig.now - self.began).total_seconds(),
            cpu_seconds=count * self.rig.work[self.name],
            taken=[Flow(edge, count, 10 * count) for edge in self.inlets[:1]],
            given=[Flow(edge, count, 10 * count) for port in outlets for edge in port.edges],
        )

    def send(self, status):
        arguments = self.host.row, self.assignment.attempt
        try:
            return statuses.take(*arguments, status, self.rig.now)
        except Conflict as refusal:
            if refusal.code == "not_running":
                self.is_wanted = False
                return Orders()
            raise

    def tell(self):
        if self.has_reported:
            return
        about = self.run, self._meter(), self.passed, self.done, self.cut_off
        self.sent.append(Status(*about, crashed=self.has_crashed))
        orders = self.send(self.sent[-1])
        if orders.run != self.run:
            self.begin(orders)
        self.orders = orders
        if self.passed and orders.taken >= self.passed.save:
            self.passed = None
        if self.done and orders.released:
            self.report(stdout=b"".join(file.data for file in self._files()))
        elif self.has_crashed and (orders.released or orders.marks == [Mark(self.count)]):
            self.crash()

    def report(self, **fields):
        self.host.reports.append(self.host.report(self.assignment, **fields))
        self.has_reported, self.run = True, 0

    def crash(self):
        self.report(exit_code=1, stderr=b"ValueError: bad frame\n")
