"""The hosts and the pipeline of `pipeline_live`, and a stopwatch at the pipeline's end."""

import shutil
import time
import timeit
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from statistics import linear_regression, median

from tests.benchmarks import pipeline_stage
from tests.benchmarks.network.site import NetworkSite
from tests.e2e.site import PATIENCE, wait_for

MBIT, SLOW_MBIT, THROTTLE = 100, 10, 20
FAR, THROTTLED = "far", "throttled"
HOSTS = ["plain-1", FAR, "plain-2", THROTTLED, "plain-3"]
WORK = {"read": 0.001, "filter": 0.004, "detect": 0.015, "record": 0.0005}
"""The seconds of a core that each stage takes for an item."""
SIZES = {"read": 400_000, "filter": 400_000, "detect": 1000}
"""The bytes of the items that each gives."""
WARM_SECONDS = 2
SETTLING_SECONDS = 6
"""The agents share this computer, so each sees the start of the others as its owner's load."""
ENDLESS = 10**9


@cache
def rounds_a_second():
    """As a submitter would time a stage before estimating its work."""
    work = timeit.Timer(lambda: pipeline_stage.compute(20_000), timer=time.process_time)
    return 20_000 / median(work.repeat(21, 1))


@contextmanager
def uneven_site(folder):
    with NetworkSite.fresh(folder, MBIT) as site:
        add = site.network.add_machine
        machines = [add(name, mbit=SLOW_MBIT if name == FAR else MBIT) for name in HOSTS]
        site.start_hosts({machine: _flags(machine.name) for machine in machines})
        time.sleep(SETTLING_SECONDS)
        yield site


def _flags(name):
    return ["--peer", "eth0", "--cpu-percent", str(THROTTLE if name == THROTTLED else 100)]


def revive(site, host):
    site.hosts.remove(host)
    host.machine.cable.plug_in()
    site.start_hosts({host.machine: _flags(host.name)})


class Stream:
    """A pipeline that has been submitted. ``pins`` has a host's name for some stages."""

    def __init__(self, site, *, pins=None, estimates=True, items=ENDLESS, **keys):
        self._site, self._trace = site, site.folder / f"trace-{time.monotonic_ns()}"
        self._trace.touch()
        stages = {name: self._stage(name, items) for name in WORK}
        for name, host in (pins or {}).items():
            stages[name]["host"] = host
        edges = [{"from": source, "to": target} for source, target in pairwise(WORK)]
        if estimates:
            stages = {name: stages[name] | {"work": f"{WORK[name] * 1000}ms"} for name in WORK}
            edges = [edge | {"size": SIZES[edge["from"]]} for edge in edges]
        program = shutil.copy(pipeline_stage.__file__, site.folder)
        self.submitted = time.time()
        self.batch = site.submitter.submit(stages=stages, edges=edges, files=[program], **keys)

    def _stage(self, name, items):
        role, last = {"read": (name, items), "record": (name, self._trace)}.get(name, ("pass", ""))
        words = role, round(WORK[name] * rounds_a_second()), SIZES.get(name, 0), last
        return {"command": ["python3", "pipeline_stage.py", *map(str, words)], "items": "sized"}

    @property
    def arrivals(self):
        """When the last stage has had each item, and the item's number."""
        lines = self._trace.read_text().split("\n")[:-1]
        return [(float(moment), int(number)) for moment, number in map(str.split, lines)]

    def host_of(self, stage):
        [name] = (each["host"] for each in self.batch.pipeline()["stages"] if each["name"] == stage)
        return next(host for host in self._site.hosts if host.name == name)

    def when(self, condition, what):
        """The first report that meets it. Asking more often would take CPU from the stages."""

        def report():
            found = self.batch.pipeline()
            assert found["state"] != "ended", list(self.batch.events())
            return found if condition(found) else time.sleep(0.3)

        return wait_for(report, what)

    def next_item(self, after):
        """When the first one arrives after that moment."""

        def first():
            return next((moment for moment, _ in self.arrivals if moment > after), None)

        return wait_for(first, "an item")

    def rate(self, seconds=6):
        """The items a second that reach the last stage, once they flow steadily."""
        run = self.batch.pipeline()["run"]
        begin = self.next_item(time.time()) + WARM_SECONDS
        self.next_item(begin + seconds)
        assert self.batch.pipeline()["run"] <= max(run, 1), "It started again while it was timed."
        moments = [moment - begin for moment, _ in self.arrivals if moment >= begin]
        return linear_regression(moments, range(len(moments))).slope

    def cancel(self):
        self.batch.cancel()
        wait_for(lambda: not any(map(_has_stage, self._site.hosts)), "the stages to stop")

    def output(self):
        """The numbers in the batch's results, in the order of its parts."""
        assert self.batch.wait(PATIENCE).ok, list(self.batch.events())
        self.batch.fetch(folder := self._site.folder / f"results-{self.batch.id}")
        parts = sorted(folder.glob("record*/stdout.txt"))
        return [int(line) for part in parts for line in part.read_text().split()]


def _has_stage(host):
    return any((host.work_dir / "attempts").iterdir())
