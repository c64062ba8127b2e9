"""Work in rounds: what a round costs, adapting to hosts of unlike speeds, and a real example.

BENCH_RUNS chooses among the runs, as in BENCH_RUNS=latency,hosts.
"""

from tests.benchmarks import rounds_example, rounds_hosts, rounds_latency, rounds_warm
from tests.benchmarks.measuring import chosen_runs

RUNS = {
    "latency": rounds_latency.run,
    "hosts": rounds_hosts.run,
    "warm": rounds_warm.run,
    "example": rounds_example.run,
}


def run(folder):
    chosen = chosen_runs(tuple(RUNS))
    for name, part in RUNS.items():
        if name in chosen:
            (folder / name).mkdir()
            yield from part(folder / name)
