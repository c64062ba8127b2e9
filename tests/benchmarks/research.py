"""Research work: how soon a job with a dataset starts, and the guides followed to the letter.

BENCH_RUNS chooses among the runs, as in BENCH_RUNS=start,blast.
"""

from importlib import import_module

from tests.benchmarks.measuring import chosen_runs

RUNS = ("start", "software", "blast", "snakemake")


def run(folder):
    chosen = chosen_runs(RUNS)
    for name in (name for name in RUNS if name in chosen):
        (folder / name).mkdir()
        yield from import_module(f"tests.benchmarks.research_{name}").run(folder / name)
