"""The policy against its baselines in simulation, on seeds that played no part in tuning.

The measured hosts and the LCG trace are read from ``../shared/data``, or from the folder that
``BATCHYARD_BENCH_DATA`` names. docs/simulation.md says where they come from.
"""

import math
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from random import Random
from statistics import fmean

from scheduler.policy.rules import DAY, Rules
from scheduler.simulation import workloads
from scheduler.simulation.availability import HOUR, Availability
from scheduler.simulation.baselines import RoundRobin
from scheduler.simulation.boinc import Boinc
from scheduler.simulation.bounds import least_mean_turnaround
from scheduler.simulation.engine import Engine
from scheduler.simulation.host_files import read_speeds
from scheduler.simulation.policies import BASELINES, POLICIES, scheduler_for
from scheduler.simulation.pools import Population
from scheduler.simulation.results import measure
from scheduler.simulation.traces import read_trace
from tests.benchmarks.measuring import Figure

DATA = Path(os.environ.get("BATCHYARD_BENCH_DATA") or Path(__file__).parents[3] / "shared/data")
HOSTS, TRACE = DATA / "hosts/einstein-2016.csv", DATA / "workloads/LCG-2005.swf.gz"
SEEDS = range(201, 206)
READINGS = (Availability.AS_PUBLISHED, Availability.SWAPPED)
SHARES = ("shares", "shares-understated", "shares-tiny")

EAGER, LAX = "boinc, no quorum", "round-robin, 1 week"
VARIANTS = {
    # Accelerates however few hosts are fast, which takes a change to BOINC's code.
    EAGER: lambda scenario: Boinc(scenario, patience=12, min_fast=0),
    # Waits a week for an hour's job, as an untuned site might.
    LAX: lambda scenario: RoundRobin(scenario, patience=7 * DAY / HOUR),
}
TRACE_PATIENCE = {Availability.AS_PUBLISHED: 8, Availability.SWAPPED: 6}
"""On volunteers' hosts the trace's long jobs call for deadlines of their own."""


def run(folder):
    if not HOSTS.exists():
        print(f"  There is no {HOSTS}, so hosts' speeds are synthetic.")
    with ProcessPoolExecutor() as workers:
        for reading in READINGS:
            yield from _mixed(_runs(workers, "mixed", reading, [*POLICIES, *VARIANTS]), reading)
        for availability in Availability:
            yield from _shares(workers, availability)
        if not TRACE.exists():
            print(f"  There is no {TRACE}, so slowdown is not measured.")
            return
        yield from _trace(_runs(workers, "trace", Availability.STEADY, POLICIES), "steady")
        for reading in READINGS:
            yield from _trace(_runs(workers, "trace", reading, POLICIES), reading)


def _mixed(runs, reading):
    print(f"  One submitter saturating and six ordinary, off periods {reading}")
    for policy, results in runs.items():
        yield _figure(f"{policy}: turnaround", _each(results, "mean_turnaround", 1 / HOUR), "h")
        yield from _costs(policy, results)
    for rival, target in (("boinc", 2.5), ("round-robin", 10), (EAGER, None), (LAX, None)):
        ratios = _ratios(runs[rival], runs["batchyard"], "mean_turnaround")
        yield _figure(f"shorter than {rival}", ratios, "times", at_least=target)
    yield from _bound(runs, reading)
    yield _useful_work(runs)
    ours = runs["batchyard"]
    errors = _each(ours, "forecast_error", 100)
    yield _figure("forecast error, of the turnaround", errors, "%", at_most=20)
    errors = _each(ours, "forecast_error_of_remaining", 100)
    yield _figure("forecast error, of the time left", errors, "%", at_most=20)
    covered = _each(ours, "forecast_coverage", 100)
    for bound in ({"at_least": 70}, {"at_most": 90}):
        yield _figure("truth within the 80% range", covered, "%", **bound)


def _bound(runs, reading):
    scenarios = (workloads.mixed(Population(reading, _speeds()), Random(seed)) for seed in SEEDS)
    bounds = [least_mean_turnaround(scenario) for scenario in scenarios]
    yield _figure("lower bound: turnaround", [bound / HOUR for bound in bounds], "h")
    for rival in ("boinc", "round-robin"):
        pairs = zip(_each(runs[rival], "mean_turnaround"), bounds, strict=True)
        yield _figure(f"lower bound: shorter than {rival}", [a / b for a, b in pairs], "times")


def _shares(workers, availability):
    print(f"  Shares of 1:2:4 over a day, hosts {availability}")
    for workload in SHARES:
        [results] = _runs(workers, workload, availability, ["batchyard"]).values()
        errors = _each(results, "share_error", 100)
        yield _figure(f"{workload}: largest error", errors, "%", summary=max, at_most=5)


def _trace(runs, hosts):
    print(f"  The LCG trace, hosts {hosts}")
    for policy, results in runs.items():
        for name in ("mean_slowdown", "p95_slowdown"):
            yield _figure(f"{policy}: {name}", _each(results, name), "")
        yield from _costs(policy, results)
    for name in ("mean_slowdown", "p95_slowdown"):
        best = min((runs[rival] for rival in BASELINES), key=lambda r: fmean(_each(r, name)))
        ratios = _ratios(best, runs["batchyard"], name)
        yield _figure(f"{name} below the best baseline's", ratios, "times", at_least=1)
    yield _useful_work(runs)
    for name in ("forecast_error", "forecast_coverage"):
        yield _figure(name, _each(runs["batchyard"], name, 100), "%")


def _costs(policy, results):
    limit = 5 if policy == "batchyard" else None
    yield _figure(f"{policy}: waste", _each(results, "waste", 100), "%", at_most=limit)
    if any(unfinished := _each(results, "unfinished")):
        yield _figure(f"{policy}: unfinished", unfinished, "batches")


def _useful_work(runs):
    ratios = _ratios(runs["batchyard"], runs["round-robin"], "useful_work")
    return _figure("useful work, of round robin's", [100 * r for r in ratios], "%", at_least=97)


def _each(results, name, scale=1):
    return [getattr(result, name) * scale for result in results]


def _ratios(above, below, name):
    return [a / b for a, b in zip(_each(above, name), _each(below, name), strict=True)]


def _figure(what, values, unit, summary=fmean, **target):
    """The mean over the seeds, with the least and the greatest."""
    digits = max(2 - math.floor(math.log10(max(*values, 1))), 0)
    spread = f"{min(values):.{digits}f} to {max(values):.{digits}f}"
    return Figure(f"  {what} ({spread})", summary(values), unit, **target)


def _runs(workers, workload, availability, policies):
    started = {
        policy: [workers.submit(_simulate, workload, availability, policy, seed) for seed in SEEDS]
        for policy in policies
    }
    return {policy: [future.result() for future in futures] for policy, futures in started.items()}


def _simulate(workload, availability, policy, seed):
    steady, patience = availability is Availability.STEADY, None
    population = Population(availability, () if steady else _speeds())
    if workload == "trace":
        # Volunteers take thousands of hosts, and the whole trace would take too long.
        scenario = workloads.from_trace(_batches(), population, Random(seed), None if steady else 2)
        patience = TRACE_PATIENCE.get(availability)
    else:
        scenario = workloads.WORKLOADS[workload](population, Random(seed), None)
    if policy in VARIANTS:
        scheduler = VARIANTS[policy](scenario)
    else:
        scheduler = scheduler_for(policy, scenario, Rules(), patience)
    return measure(Engine(scenario, scheduler, seed).run())


@cache
def _speeds():
    return read_speeds(HOSTS) if HOSTS.exists() else ()


@cache
def _batches():
    return read_trace(TRACE)
