import pytest

from scheduler.simulation.bounds import least_mean_turnaround
from scheduler.simulation.policies import POLICIES
from scheduler.simulation.results import measure
from tests.simulation.labs import backlog, batch, lab, simulate


def test_batch_is_no_faster_than_its_longest_job():
    assert least_mean_turnaround(lab(batch(1, 2, 100), backlog(2, 99, 100), until=1000)) == 100


def test_small_batch_interrupts_a_big_one():
    scenario = lab(batch(1, 100, 100), batch(2, 10, 100, at=200), until=2000)

    assert least_mean_turnaround(scenario) == (1100 + 100) / 2


@pytest.mark.parametrize("policy", POLICIES)
def test_no_policy_beats_the_bound(policy):
    scenario = lab(*(batch(n % 3, 5 + 7 * n, 60, at=90 * n) for n in range(6)), until=2000)

    assert measure(simulate(scenario, policy)).mean_turnaround >= least_mean_turnaround(scenario)
