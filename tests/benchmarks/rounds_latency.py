"""What a round costs when its tasks cost nothing: 8 of them, on two sandboxed agents of 4 slots."""

import statistics

from tests.benchmarks.measuring import Figure, Stopwatch
from tests.e2e.site import Site

TASKS = 8
ROUNDS = 100
WARM_UP = 5
TARGET_MS = 250


def run(folder, rounds=ROUNDS):
    with Site(folder / "latency") as site:
        token = site.add_user("submitter", "--scripts")
        for _ in range(2):
            site.start_agent(4, sandbox=True)
        (model := site.folder / "model.py").write_text("def same(item):\n    return item\n")
        kinds = {
            "a plain command": {"command": "cp items.json results.json"},
            "the warm Python worker": {"function": f"{model}:same"},
        }
        for kind, keys in kinds.items():
            with site.client(token) as client, client.open(**keys) as batch:
                times = [one_round(batch, n) for n in range(WARM_UP + rounds)][WARM_UP:]
            what = f"a round of {TASKS} empty tasks, {kind}"
            yield Figure(f"{what}, median", statistics.median(times), "ms", at_most=TARGET_MS)
            yield Figure(f"{what}, p90", statistics.quantiles(times, n=10)[-1], "ms")
        site.verify()


def one_round(batch, number):
    """Its items and its shared value are new, as an optimiser's are."""
    items = [[number, task] for task in range(TASKS)]
    with Stopwatch() as watch:
        results = batch.map(items, shared=number, groups=TASKS)
    assert results == items
    return 1000 * watch.seconds
