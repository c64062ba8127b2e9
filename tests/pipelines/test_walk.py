"""Whatever happens, and in whatever order, each item is among the results exactly once."""

import os
import random

import pytest

from batchyard import wire
from scheduler.batches import control
from scheduler.dispatch import silence
from scheduler.hosts.models import Host
from tests.pipelines.rigs import CHAIN, Rig, lines, make_pipeline, printed

SEEDS = int(os.environ.get("PIPELINE_WALKS", "3"))
EVENTS = 250
GRAPHS = [
    (CHAIN, {}),
    ([("read", "work"), ("brief", "work"), ("work", "record"), ("read", "copy")], {}),
    ([("read", "work"), ("brief", "work"), ("work", "record"), ("work", "other")], {"deal": True}),
]
"""With further keys for the stage “work”."""


class Walk:
    """No party has its turn in any order, and statuses come again long after they were sent."""

    def __init__(self, rig, batch, seed):
        self.rig, self.batch, self.dice = rig, batch, random.Random(seed)

    def go(self):
        weights = {
            self.work: 100,
            self.sync: 20,
            self.rig.regulate: 20,
            self.repeat: 10,
            self.pass_time: 10,
            self.mishap: 4,
            self.steer: 1,
        }
        for event in self.dice.choices(list(weights), list(weights.values()), k=EVENTS):
            self.rig.wait(0.01, heard=False)
            event()

    def end(self):
        """With no more faults, though the pipeline may have to rest first."""
        self.rig.pace = 100
        for _ in range(20):
            self.mend()
            if self.batch.has_succeeded:
                return
            for host in self.rig.hosts.values():
                host.call()
            self.rig.step(5)
            self.rig.wait(20)
        raise AssertionError("The pipeline is stuck.")

    def worker(self):
        workers = [w for host in self.rig.hosts.values() for w in host.workers.values()]
        return self.dice.choice(workers) if workers else None

    def work(self):
        if worker := self.worker():
            worker.flow()
            worker.tell()
        else:
            self.rig.step()

    def sync(self):
        self.dice.choice(list(self.rig.hosts.values())).call()

    def repeat(self):
        if (worker := self.worker()) and worker.sent:
            worker.send(self.dice.choice(worker.sent[-4:]))

    def pass_time(self):
        self.rig.wait(5)

    def mishap(self):
        if not (worker := self.worker()) or worker.has_reported:
            return
        match self.dice.choice(["crash", "stop", "cut", "silence", "death"]):
            case "crash":
                worker.crash()
            case "stop":
                worker.report(outcome=wire.Outcome.INTERRUPTED, exit_code=None)
            case "cut":
                worker.cut_off = worker.inlets
            case fate:
                silence.give_up_on(Host.objects.filter(pk=worker.host.row.pk), self.rig.now)
                if fate == "death":
                    worker.host.die()
                    worker.host.is_up = True

    def steer(self):
        self.batch.refresh_from_db()
        if self.batch.state == "active":
            control.pause(self.batch, actor=self.batch.submitter)
            self.rig.step(self.dice.randrange(6))
        self.mend()

    def mend(self):
        self.batch.refresh_from_db()
        if self.batch.state == "paused":
            control.resume(self.batch, actor=self.batch.submitter)
        control.retry(self.batch, actor=self.batch.submitter)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_item_is_saved_exactly_once(submitter, seed):
    edges, keys = GRAPHS[seed % len(GRAPHS)]
    count = (40, 8, 20)[seed // len(GRAPHS) % 3]
    rig = Rig(items={"read": count, "brief": 3}, pace=2).add("a", "b", "c", cpus=2)
    batch = make_pipeline(submitter, edges, save_every="5s", work=keys)
    walk = Walk(rig, batch, seed)

    walk.go()
    walk.end()

    given = lines(count) + (lines(3, "brief") if edges != CHAIN else [])
    assert sorted(printed(batch) + printed(batch, "other")) == sorted(given)
    assert printed(batch, "copy") == (lines(count) if ("read", "copy") in edges else [])
