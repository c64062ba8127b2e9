"""A pipeline of four stages on five real agents of one slot each, in network namespaces.

One host has a slow link, and another is throttled. The stages hash for their work, and the first
two edges carry big items. Rates are timed at the last stage, and not taken from Batchyard.
"""

import time
from collections import Counter

from scheduler.policy.placement.facts import Offer, Problem, StageFacts
from scheduler.policy.sizes import Size
from tests.benchmarks.measuring import Figure
from tests.benchmarks.network.sealing import sealed
from tests.benchmarks.pipeline_baselines import matchmaker
from tests.benchmarks.pipeline_site import (
    FAR,
    HOSTS,
    SLOW_MBIT,
    THROTTLE,
    THROTTLED,
    WORK,
    Stream,
    revive,
    uneven_site,
)

DRAWS = 10_000
ITEMS = 500


def run(folder):
    return sealed(measure, folder)


def measure(folder):
    with uneven_site(folder / "live") as site:
        stream = Stream(site)
        ours = yield from timed(stream, "real agents, as Batchyard places the stages")
        first = stream.arrivals[0][0] - stream.submitted
        yield Figure("  first item after submitting, soundings included", first, "s")
        stream.cancel()
        yield from against_matchmaker(site, ours)
        # After the slow runs, since the agents take one another's stages for their owner's load.
        stream = Stream(site, pins={"detect": THROTTLED})
        yield from timed(stream, "with detect pinned to the throttled host")
        stream.cancel()
        yield from moved(site, ours)
        yield from killed(site)
        yield from slowed(site, ours)


def timed(stream, what):
    """Returns its rate. The first prediction is read before any stage has started."""
    placed = stream.when(lambda report: report["predicted_rate"], "a placement")
    assert not placed["predicted_from_measurements"]
    rate = stream.rate()
    yield Figure(what, rate, "items/s")
    later = stream.when(lambda report: report["predicted_from_measurements"], "measurements")
    for report, basis in (placed, "estimates and soundings"), (later, "its measurements"):
        error = 100 * abs(rate / report["predicted_rate"] - 1)
        yield Figure(f"  off the prediction from {basis} by", error, "%", at_most=20)
    return rate


def matchmakers_draws():
    """Its placements by the stage that is behind the slow link, and how often each kind comes.

    It is told of the throttle, and avoids that host. The other four tie, and it draws lots.
    """
    speeds = [THROTTLE / 100 if name == THROTTLED else 1 for name in HOSTS]
    offers = [Offer(number, Size(cpus=1), 1, speed) for number, speed in enumerate(speeds)]
    problem = Problem([StageFacts(work) for work in WORK.values()], [], offers)
    examples, counts = {}, Counter()
    for seed in range(DRAWS):
        hosts = [HOSTS[number] for number in matchmaker(problem, seed)]
        assert THROTTLED not in hosts
        examples[far := list(WORK)[hosts.index(FAR)]] = dict(zip(WORK, hosts, strict=True))
        counts[far] += 1
    return {far: (examples[far], counts[far] / DRAWS) for far in reversed(WORK)}


def against_matchmaker(site, ours):
    mean = 0
    for far, (pins, chance) in matchmakers_draws().items():
        stream = Stream(site, pins=pins)
        what = f"the matchmaker's, with {far} behind the slow link ({chance:.0%})"
        mean += chance * (yield from timed(stream, what))
        stream.cancel()
    yield Figure("Batchyard over the matchmaker's mean", ours / mean, "times", at_least=2)


def moved(site, ours):
    """With the last stage pinned, one that has big items must be far or throttled."""
    stream = Stream(site, pins={"record": "plain-1"}, estimates=False)
    yield Figure("with no estimates, at first", stream.rate(3), "items/s")
    yield from recovery(stream, stream.arrivals[0][0], ours)
    stream.cancel()


def slowed(site, ours):
    stream = Stream(site)
    stream.next_item(time.time())
    stream.host_of("filter").machine.cable.limit(SLOW_MBIT)
    since = time.time()
    yield Figure("with the link of filter's host slowed to a tenth", stream.rate(3), "items/s")
    yield from recovery(stream, since, ours)
    stream.cancel()


def recovery(stream, since, ours):
    stream.when(lambda report: report["run"] > 1, "the regulator to move it")
    yield Figure("  the regulator has moved it after", time.time() - since, "s")
    yield Figure(
        "  and then it has, of the best rate above", 100 * stream.rate() / ours, "%", at_least=80
    )


def killed(site):
    """The cable goes first, so its peers hear nothing, as when a host loses power."""
    stream = Stream(site, items=ITEMS, save_every="5s")
    report = stream.when(lambda report: report["saves"], "a save")
    stream.next_item(time.time() + 2)
    victim = stream.host_of("filter")
    victim.machine.cable.cut()
    victim.agent.kill_all()
    lost_at, reached = time.time(), len(stream.arrivals)
    assert 0 < report["saved_items"] < reached < ITEMS
    # What was already past the lost stage has arrived within a second or two.
    flows_at = stream.next_item(lost_at + 4)
    assert stream.batch.pipeline()["run"] > report["run"]
    yield Figure("a stage's host is killed: items flow again after", flows_at - lost_at, "s")
    output = stream.output()
    missing, repeated = set(range(ITEMS)) - set(output), len(output) - len(set(output))
    yield Figure(f"  of {ITEMS} items, the output lacks", len(missing), "items", at_most=0)
    yield Figure("  and repeats", repeated, "items", at_most=0)
    yield Figure("  the last stage has worked twice on", len(stream.arrivals) - ITEMS, "items")
    revive(site, victim)
