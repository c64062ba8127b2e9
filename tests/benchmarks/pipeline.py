"""Placing the stages of pipelines: in the model, on seeded graphs, and then with real agents.

BENCH_RUNS chooses among the runs, as in BENCH_RUNS=small,large.
"""

from tests.benchmarks import pipeline_live, pipeline_model
from tests.benchmarks.measuring import chosen_runs

RUNS = {
    "small": pipeline_model.against_the_optimum,
    "large": pipeline_model.against_annealing,
    "uneven": pipeline_model.against_the_matchmaker,
    "pool": pipeline_model.in_a_big_pool,
}


def run(folder):
    chosen = chosen_runs((*RUNS, "live"))
    for name, part in RUNS.items():
        if name in chosen:
            yield from part()
    if "live" in chosen:
        yield from pipeline_live.run(folder)
