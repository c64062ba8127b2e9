"""A big input on its way to many hosts, over links with a limited rate.

BENCH_RUNS chooses among the runs, as in BENCH_RUNS=line,faults. BENCH_HOSTS, BENCH_MBIT and
BENCH_FILE change the scale, though the targets are for the defaults.
"""

import shutil

from tests.benchmarks import (
    broadcast_faults,
    broadcast_line,
    broadcast_memory,
    broadcast_racks,
    broadcast_staged,
)
from tests.benchmarks.measuring import chosen_runs
from tests.benchmarks.network.sealing import sealed

RUNS = {
    "line": broadcast_line.run,
    "racks": broadcast_racks.run,
    "faults": broadcast_faults.run,
    "memory": broadcast_memory.run,
    "staged": broadcast_staged.run,
}


def run(folder):
    return sealed(measure, folder)


def measure(folder):
    chosen = chosen_runs(tuple(RUNS))
    for name, part in RUNS.items():
        if name in chosen:
            yield from part(folder / name)
            shutil.rmtree(folder / name)  # Or the kernel writes its copies out during the next.
