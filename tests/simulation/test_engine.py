from dataclasses import replace
from random import Random

import pytest

from scheduler.policy.rules import DAY
from scheduler.simulation import workloads
from scheduler.simulation.availability import Availability
from scheduler.simulation.policies import POLICIES
from scheduler.simulation.pools import Population
from scheduler.simulation.results import measure
from scheduler.simulation.scenario import Machine
from tests.simulation.labs import backlog, batch, lab, simulate, turnaround

READINGS = [Availability.AS_PUBLISHED, Availability.SWAPPED]


def volunteers(seed, availability=Availability.AS_PUBLISHED):
    machines = Population(availability).hosts(30, Random(seed))
    batches = [batch(n % 3, 25, 3600, at=n * DAY / 4) for n in range(6)]
    scenario = lab(*batches, machines=machines, until=30 * DAY, period=900)
    return replace(scenario, availability=availability, horizon=2 * DAY)


@pytest.mark.parametrize("policy", POLICIES)
def test_jobs_take_their_cost_over_the_hosts_speed(policy):
    run = simulate(lab(batch(1, 8, 100), machines=[Machine(2, cpus=2)], until=300), policy)

    assert turnaround(run, 0) == 200


@pytest.mark.parametrize("availability", READINGS)
@pytest.mark.parametrize("policy", POLICIES)
def test_every_job_counts_once_however_many_attempts_it_had(policy, availability):
    run = simulate(volunteers(1, availability), policy)

    ledger = run.at_end
    assert measure(run).unfinished == 0
    assert ledger.useful == pytest.approx(6 * 25 * 3600)
    assert ledger.wasted > 0
    assert sum(ledger.received.values()) == pytest.approx(ledger.useful + ledger.wasted)


@pytest.mark.parametrize("policy", POLICIES)
def test_seed_decides_the_results(policy):
    first, again, other = (measure(simulate(volunteers(1), policy, seed=n)) for n in (1, 1, 2))

    assert first == again != other


def test_hosts_are_on_as_much_as_the_published_model_says():
    machines, reading = [Machine()] * 300, Availability.AS_PUBLISHED
    flood = backlog(1, 300, 100 * DAY)
    scenario = lab(flood, machines=machines, until=20 * DAY, period=DAY, availability=reading)

    run = simulate(scenario, "fifo")

    assert run.at_horizon.received[1] / (300 * 20 * DAY) == pytest.approx(0.43, abs=0.03)
    assert [round(reading.on_fraction, 2) for reading in READINGS] == [0.43, 0.25]


def test_unfinished_batch_counts_as_ending_at_the_cutoff():
    scenario = lab(batch(1, 1, 100), batch(2, 1, 5000, at=200), until=1000)

    results = measure(simulate(scenario, "fifo"))

    assert (results.unfinished, results.mean_turnaround) == (1, (100 + 800) / 2)


def test_slowdown_is_turnaround_over_the_time_on_an_empty_pool():
    scenario = lab(batch(1, 30, 100), batch(2, 1, 100, at=50), until=1000)

    results = measure(simulate(scenario, "fifo"))

    assert (results.mean_slowdown, results.p95_slowdown) == ((1 + 3.5) / 2, 3.5)


def test_pool_for_a_trace_is_sized_to_its_load():
    trace = [batch(1, 100, 1000, at=at) for at in range(0, 10_001, 100)]

    scenario = workloads.from_trace(trace, Population(Availability.STEADY), Random(1))

    assert 101 * 100 * 1000 / 10_000 / scenario.power == pytest.approx(0.85, abs=0.01)
