"""Real agents, and a stand-in for the server's side of a pipeline, which a test steers."""

import itertools
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field

import msgspec

from batchyard import grants, wire
from batchyard.relays import PeerSource
from batchyard.stages import Meter, Orders, Status, Supply, subject
from tests.agent.fake_dispatch import FakeDispatch, Handler
from tests.agent.harness import Agents
from tests.e2e.site import wait_for

_batches = itertools.count(1)
PATIENT = """
from batchyard.agent.peers import links
from batchyard.agent.stages import programs
links.SILENT_SECONDS = programs.GRACE_SECONDS = 600
"""
"""However loaded the machine, no edge is given up and no source is killed."""


class StageHandler(Handler):
    def stage(self):
        status = msgspec.json.decode(self.body, type=Status)
        files = status.passed.files if status.passed else []
        if any(f.data is None and f.sha256 not in self.dispatch.uploads for f in files):
            return self.answer(409, b'{"code": "missing_file"}')
        stage = self.dispatch.stages[self.parts[1]]
        return self.answer(200, msgspec.json.encode(stage.pipeline.answer(stage, status)))


class Host(FakeDispatch):
    """An agent, with a server of its own."""

    def __init__(self, folder, *flags, prelude=""):
        super().__init__()
        self.stages = {}
        self._http.RequestHandlerClass = StageHandler
        self.listen()
        folder.mkdir(exist_ok=True)
        self._agents = Agents(self.url, folder)
        self.work = self._agents.work
        self.agent = self._agents.start("--slots", "24", *flags, prelude=PATIENT + prelude)

    def close(self):
        self.agent.terminate()
        self.agent.wait()
        self._agents.close()
        super().close()

    def source(self, what):
        peer = self.syncs[-1].peer
        grant = grants.Grant(what, 12, peer.ip, peer.clock + 600)
        return PeerSource(12, peer.ip, peer.port, grants.sign(grant, peer.key))


@dataclass(eq=False)
class Stage:
    pipeline: "Pipeline"
    host: Host
    command: str | list[str]
    live: bool
    writes: dict
    fields: dict
    inlets: dict = field(default_factory=dict)
    outlets: dict = field(default_factory=dict)
    attempt: str = ""
    status: Status | None = None
    passed: object = None
    marks: list = field(default_factory=list)
    parts: list = field(default_factory=list)

    def to(self, other, from_pipe="", to_pipe=""):
        edge = len(self.pipeline.edges)
        self.pipeline.edges.append((self, other))
        self.outlets.setdefault(from_pipe, []).append(edge)
        other.inlets.setdefault(to_pipe, []).append(edge)
        return other

    def assign(self):
        writes = {pipe: (tuple(edges), self.writes) for pipe, edges in self.outlets.items()}
        part = wire.Part(
            [wire.Port(pipe, tuple(edges)) for pipe, edges in self.inlets.items()],
            [wire.Port(pipe, edges, **how) for pipe, (edges, how) in writes.items()],
            self.live,
        )
        self.status = None
        with self.host.changed:
            batch = self.pipeline.batch
            self.attempt = self.host.add(self.command, part=part, batch=batch, **self.fields)
            self.host.stages[self.attempt] = self

    @property
    def folder(self):
        return self.host.work / "attempts" / self.attempt

    @property
    def report(self):
        return wait_for(lambda: self.host.reports.get(self.attempt), "the stage's report")

    @property
    def log(self):
        return self.host.files(self.report).get("stderr", b"").decode()

    @property
    def printed(self):
        """So far, since the last cut."""
        return self._so_far("stdout")

    @property
    def said(self):
        return self._so_far("stderr").decode()

    def _so_far(self, log):
        try:
            return (self.folder / log).read_bytes()
        except FileNotFoundError:
            return b""

    @property
    def meter(self):
        return getattr(self.status, "meter", None) or Meter()

    @property
    def taken(self):
        return sum(flow.items for flow in self.meter.taken)

    @property
    def given(self):
        return sum(flow.items for flow in self.meter.given)

    def result(self, name="stdout"):
        """Of all its parts and its report, once it has succeeded."""
        assert (self.report.outcome, self.report.exit_code) == (wire.Outcome.EXITED, 0), self.log
        return b"".join(part.get(name, b"") for part in [*self.parts, self.host.files(self.report)])

    def lines(self, name="stdout"):
        return self.result(name).decode().splitlines()


class Pipeline:
    def __init__(self, host):
        self.batch = next(_batches)
        self.stages, self.edges = [], []
        self.orders = Orders(ask_again_seconds=0.05)
        self.releases = True
        self._host, self._runs, self._lock = host, itertools.count(1), threading.RLock()

    def stage(self, command, *, on=None, live=False, writes=None, **fields):
        self.stages.append(Stage(self, on or self._host, command, live, writes or {}, fields))
        return self.stages[-1]

    def start(self):
        for stage in self.stages:
            stage.assign()
        self.run()

    def run(self):
        wait_for(lambda: all(s.status and not s.status.run for s in self.stages), "the stages")
        self.order(run=next(self._runs))

    def halt(self):
        with self._lock:
            self.order(run=0, save=self.orders.saved)
            for stage in self.stages:
                stage.passed = None

    def again(self):
        self.halt()
        self.run()

    def order(self, **changes):
        with self._lock:
            self.orders = msgspec.structs.replace(self.orders, **changes)

    def save(self, **more):
        self.order(save=self.orders.saved + 1, **more)
        wait_for(lambda: self.orders.saved == self.orders.save, "the save")

    def close(self):
        for stage in self.stages:
            with stage.host.changed:
                if stage.attempt in stage.host.live:
                    stage.host.stop(stage.attempt)

    def answer(self, stage, status):
        with self._lock:
            stage.status, run = status, self.orders.run
            if status.run == run and status.passed and status.passed.save > self.orders.saved:
                stage.passed = status.passed
                self._commit()
            supplies = [
                Supply(edge, self._source(sender.host, stage.host, subject(self.batch, run, edge)))
                for edge, (sender, receiver) in enumerate(self.edges)
                if receiver is stage and run
            ]
            done = all(s.status and s.status.done and s.status.run == run for s in self.stages)
            is_over = self.releases and done and self.orders.save == self.orders.saved
            return msgspec.structs.replace(
                self.orders,
                taken=stage.passed.save if stage.passed else self.orders.saved,
                marks=stage.marks,
                supplies=supplies,
                released=self.orders.released or is_over,
            )

    def _source(self, sender, receiver, what):
        return None if sender is receiver else sender.source(what)

    def _commit(self):
        if all(stage.passed for stage in self.stages):
            for stage in self.stages:
                stage.parts.append(stage.host.files(stage.passed))
                stage.marks, stage.passed = stage.passed.marks, None
            self.order(saved=self.orders.save)


@contextmanager
def peers(folder, *preludes):
    """Hosts that listen for one another, and must come to no harm."""
    with ExitStack() as stack:
        hosts = [
            stack.enter_context(closing(Host(folder / str(n), "--peer", "127.0.0.1", prelude=text)))
            for n, text in enumerate(preludes)
        ]
        yield hosts
        assert all(host.agent.poll() is None for host in hosts)
        assert not any("Traceback" in host.agent.said() for host in hosts)
