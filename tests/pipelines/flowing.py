"""A pipeline on one host, brought to where there is something to see."""

from datetime import timedelta

from django.utils import timezone

from batchyard import wire
from batchyard.stages import Flow, Mark, Meter, Passed, Status
from scheduler.hosts.models import Host
from scheduler.pipelines import regulating, statuses
from tests.factories import FakeHost, make_batch, output_file

STAGES = ["capture", "denoise", "detect", "archive"]
EDGES = [(0, 1), (1, 2), (2, 3), (1, 3)]
ITEM_BYTES = [300_000, 100_000, 50, 100_000]


def submit(owner, names=STAGES, edges=EDGES):
    stages = {name: {"command": ["cat"]} for name in names}
    pairs = [[names[source], names[target]] for source, target in edges]
    return make_batch(owner, name="motion", command=None, stages=stages, edges=pairs, priority=9)


class Flowing:
    def __init__(self, owner):
        self.host = FakeHost("camera-pc", cpus=len(STAGES), keeps=[wire.STAGE])
        self._stay_in_touch()
        self.batch = submit(owner)
        regulating.run(timezone.now())
        work = {each.job: each for each in self.host.sync(free_cpus=len(STAGES)).work}
        self.work = [work[name] for name in STAGES]
        self._stay_in_touch()
        for number in range(len(STAGES)):
            self.say(number, run=0)

    def _stay_in_touch(self):
        """However long the test takes."""
        self.host.sync()
        Host.objects.filter(pk=self.host.row.pk).update(
            last_seen=timezone.now() + timedelta(hours=1)
        )

    def say(self, number, run=1, **status):
        key = self.work[number].attempt
        return statuses.take(self.host.row, key, Status(run, **status), timezone.now())

    def measure(self, cores=(0.1, 0.4, 1, 0.1), waiting=(0.9, 0.6, 0, 0.9), seconds=8):
        """At 25 items a second. Then the regulator looks."""
        items = 25 * seconds
        flows = [Flow(edge, items, items * size) for edge, size in enumerate(ITEM_BYTES)]
        for number, (cpu, wait) in enumerate(zip(cores, waiting, strict=True)):
            given, taken = ([f for f in flows if EDGES[f.edge][end] == number] for end in (0, 1))
            waits = (0, wait * seconds) if number < 2 else (wait * seconds, 0)
            self.say(number, meter=Meter(seconds, cpu * seconds, *waits, taken, given))
        regulating.run(timezone.now() + timedelta(seconds=seconds))
        return self

    def save(self):
        self._pass(self.say(0, wants_save=True).save, output_file("", b"frame 7\n", "stdout"))
        return self

    def _pass(self, number, *files):
        for stage in range(3):
            self.say(stage, passed=Passed(number, marks=[Mark(1200)]))
        self.say(3, passed=Passed(number, list(files)))

    def finish(self):
        for number in range(len(STAGES)):
            orders = self.say(number, done=True)
        if orders.save > orders.saved:
            self._pass(orders.save)
        for number in reversed(range(len(STAGES))):
            assert self.say(number, done=True).released
            self.host.finish(self.work[number])
        return self
