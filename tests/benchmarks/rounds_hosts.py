"""Maps on eight real agents of one slot, whose times are as 9, 9, 10, 13, 15, 20, 20 and 20.

A timed wait stands in for computing, since the machine has too few cores for eight hosts. A task
reads its host's time from the name of the agent's folder, in which it runs. The server is told
nothing of it. BENCH_UNIT is the seconds for each unit of those times.
"""

import os
from statistics import mean

from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site
from tests.rounds.talk import TALK, best_time

UNIT = float(os.environ.get("BENCH_UNIT", 0.02))
TASKS, FEW = 200, 5
ROUNDS, BEFORE_FORECAST = 6, 3
MODEL = r"""
import os, re, time

HOST, TIME = re.search(r"/(host-\d-takes-(\d+))/", os.getcwd()).groups()

def square(item, unit):
    time.sleep(int(TIME) * unit)
    return item * item, HOST
"""


class Pool:
    def __init__(self, site):
        self.site, self.client = site, site.client(site.add_user("submitter", "--scripts"))
        self.names = [f"host-{number}-takes-{time}" for number, time in enumerate(TALK)]
        (site.folder / "model.py").write_text(MODEL)
        self.agents = [site.start_agent(1, name=name) for name in self.names]

    def open(self, **keys):
        return self.client.open(function=f"{self.site.folder}/model.py:square", **keys)


def timed(batch, tasks=TASKS, unit=UNIT, **keys):
    """The seconds of one round, and the host of each task."""
    with Stopwatch() as watch:
        squares, hosts = zip(*batch.map(range(tasks), shared=unit, **keys), strict=True)
    assert list(squares) == [item * item for item in range(tasks)]
    return watch.seconds, hosts


def run(folder):
    with Site(folder / "site") as site:
        pool = Pool(site)
        shares, pair = equal_shares(pool), two_groups(pool)
        with pool.open() as batch:
            times = [timed(batch)[0] for _ in range(BEFORE_FORECAST)]
            forecast = batch.timing(rounds=ROUNDS)
            times += [timed(batch)[0] for _ in range(ROUNDS - BEFORE_FORECAST)]
            yield from compared(times, shares, pair)
            yield from predicted(times, forecast)
            few = mean(timed(batch, FEW)[0] for _ in range(10))
        yield from first_free(pool, mean(times[1:]), few)
        yield killed(pool)
        site.verify()


def equal_shares(pool):
    """25 tasks on each host: the first to ask gets the next of eight equal groups."""
    with pool.open(adaptive=False, copies=False) as batch:
        timed(batch, len(TALK), groups=len(TALK))  # Each worker starts.
        seconds, hosts = timed(batch, groups=len(TALK))
    assert {hosts.count(name) for name in pool.names} == {TASKS // len(TALK)}
    return seconds


def two_groups(pool):
    """At its best: on the two fastest hosts, whose workers have started."""
    fastest = " || ".join(f'host.name == "{name}"' for name in pool.names[:2])
    with pool.open(copies=False, require=fastest) as batch:
        timed(batch, 2, groups=2)
        seconds, hosts = timed(batch, groups=2)
    assert set(hosts) == set(pool.names[:2])
    return seconds


def compared(times, shares, pair):
    adaptive = mean(times)
    yield Figure(
        f"{TASKS} tasks, timed waits: the best that is possible", UNIT * best_time(TASKS, TALK), "s"
    )
    yield Figure("automatic grouping, the first round", times[0], "s")
    yield Figure(
        f"automatic grouping, the mean of {len(times)} rounds with that one", adaptive, "s"
    )
    yield Figure("equal shares", shares, "s")
    yield Figure("  time saved (35% is the limit)", 100 * (1 - adaptive / shares), "%", at_least=30)
    yield Figure("two groups, on the two fastest hosts", pair, "s")
    yield Figure("  speed-up (2.8 is the limit)", pair / adaptive, "x", at_least=2.3)


def predicted(times, timing):
    rest = times[BEFORE_FORECAST:]
    errors = {
        f"the model's error for all {ROUNDS} rounds, asked after {BEFORE_FORECAST}": (
            timing["forecast"]["total_seconds"] / sum(times)
        ),
        "  for the rounds that were yet to run": timing["next_round"]["seconds"] / mean(rest),
    }
    for what, ratio in errors.items():
        yield Figure(what, 100 * abs(ratio - 1), "%", at_most=10)


def first_free(pool, adaptive, adaptive_few):
    with pool.open(adaptive=False) as batch:
        timed(batch, len(TALK), groups=len(TALK))
        singly = mean(timed(batch, groups=TASKS)[0] for _ in range(2))
        few = mean(timed(batch, FEW, groups=FEW)[0] for _ in range(10))
    yield Figure(f"first-free pulling of {TASKS} single tasks", singly, "s")
    yield Figure("  time saved, once the hosts are measured", 100 * (1 - adaptive / singly), "%")
    yield Figure(f"{FEW} tasks: the best that is possible", UNIT * best_time(FEW, TALK), "s")
    yield Figure("by the hosts' times", adaptive_few, "s")
    yield Figure("first-free pulling", few, "s")
    yield Figure("  time saved", 100 * (1 - adaptive_few / few), "%")


def killed(pool):
    """The fastest host dies, with no goodbye, once the round's first job has ended."""
    with pool.open() as batch:
        timed(batch)
        with Stopwatch() as watch:
            under_way = batch.start_map(range(TASKS), shared=UNIT)
            next(under_way.as_completed())
            pool.agents[0].kill()
            results = under_way.results()
    assert [square for square, _ in results] == [item * item for item in range(TASKS)]
    return Figure("the fastest host killed mid-round: the same answer in", watch.seconds, "s")
